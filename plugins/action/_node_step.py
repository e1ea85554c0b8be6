# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: take one step of an upgrade on a host's Node."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from ..module_utils._core.findings import Failure
from ..module_utils._rollout.nodes import CordonAndEvict, Drain, NodeStep, ResumeOperands, Uncordon
from ..plugin_utils._plan.proving import isolated_hosts
from ..plugin_utils._plan.upgrade.known_faults import faulty_gpus
from ..plugin_utils._run.action import HostAction, Variables
from ..plugin_utils._run.cluster import connect

STEPS: dict[str, type[NodeStep]] = {
    "cordon_and_evict": CordonAndEvict,
    "drain": Drain,
    "resume_operands": ResumeOperands,
    "uncordon": Uncordon,
}


class ActionModule(HostAction):
    _requires_connection = False
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "step": {"type": "str", "choices": [*STEPS, "prove"], "required": True}
    }

    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        with self.store.changing_host(str(variables["inventory_hostname"])) as host:
            move, cluster = host.transition and host.transition["on_node"], connect(self, variables)
            if move and cluster and arguments["step"] != "prove":
                result = cluster.run(STEPS[arguments["step"]](move))
            elif move and cluster and host.test_pod and (excused := faulty_gpus(host.snapshot)) is not None:
                fingerprints = {} if excused else {move["node"]: host.fingerprint}
                isolated = isolated_hosts({move["node"]: host.snapshot})
                result = cluster.run(
                    replace(host.test_pod, fingerprints=fingerprints, isolated_hosts=isolated, excused=excused)
                )
                host.is_proven = [node["result"] for node in result["nodes"]] == ["proven"]
            else:
                return {"skipped": True}
        if result.get("failed"):
            raise Failure(*result["findings"])
        return {"changed": result.get("changed", False)}
