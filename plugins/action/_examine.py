# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: examine a host. With `run`, for the first time; with `then`, to plan or to verify it."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, ClassVar, cast

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._core.findings import Failure, Finding, errors
from ..plugin_utils._data import plain
from ..plugin_utils._plan import host as host_plan
from ..plugin_utils._plan import repositories, settings
from ..plugin_utils._plan.model import Owners
from ..plugin_utils._plan.upgrade import kernel, post_upgrade
from ..plugin_utils._run import examining, observed
from ..plugin_utils._run.action import HostAction, Variables
from ..plugin_utils._run.kinds import KINDS
from ..plugin_utils._run.state import HostState

settings.specs()  # read once here, and not in the process of every host


def _verify(host: HostState) -> None:
    """Plan it again, and fail if anything is left to do or has gone wrong."""
    if host.transition:
        host.fingerprint = post_upgrade.verify(observed.member(host), host.transition)
    elif before := host.plan:
        now, findings = host_plan.plan(
            observed.member(host), Owners(**before["owners"]), before["node"], before["parts"]
        )
        if errors(findings):
            raise Failure(*errors(findings))
        if now["steps"] or not now["has_gpu"]:
            raise host_plan.not_effective(host.name, now["steps"] or ["Its GPUs are gone."])


class ActionModule(HostAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "run": {"type": "str", "choices": list(KINDS)},
        "probes": {"type": "bool", "default": True},
        "then": {"type": "str", "choices": ["plan", "verify", "compare_health"]},
        "was_cut_off": {"type": "bool", "default": False},  # in a built-in task, which can't report that itself
    }

    def _find_kernel(self, host: HostState, variables: Variables) -> None:
        """Only the repositories can tell whether there is a newer one. A host that can't ask them is refused."""
        given = settings.with_defaults(host.given)
        if not host.snapshot or errors(host.setting_findings) or not kernel.needs_a_look(host.snapshot, given):
            return
        packages = repositories.arguments(host.snapshot, repositories.request("kernel"), given)
        work = {"packages": packages, "proxy": packages["proxy"], "is_check": self._task.check_mode}
        try:
            found = plain(
                self.call_quietly("gpuready.nvidia._host_step", {"step": "find_kernel", "work": work}, variables)
            )
            host.snapshot["kernels"]["update"], findings = found["update"], found["findings"]
        except Failure as failure:
            findings = plain(failure.findings)
        except AnsibleConnectionFailure:
            findings = examining.lost_connection(host.name).findings
        host.findings += [cast(Finding, {**finding, "subject": host.name}) for finding in findings]

    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        name = plain(variables["inventory_hostname"])
        if arguments["run"]:
            self.store.save_host(
                HostState(
                    name,
                    time.monotonic(),
                    reads_journals=arguments["run"] == "gpu_doctor",
                    may_load_modules=KINDS[arguments["run"]].has_table,
                )
            )
            if not KINDS[arguments["run"]].scope(self._task.tags, variables).chosen:
                return {"skipped": True}
            with self.store.changing_host(name) as host:
                result = examining.first_look(self, variables, host, probes=arguments["probes"])
                if arguments["run"] == "gpu_upgrade":
                    self._find_kernel(host, variables)
                return result
        with self.store.changing_host(name) as host:
            result = examining.probe(self, variables, host)
            if arguments["then"] == "plan" and host.transition:
                host.work = post_upgrade.plan(observed.member(host), host.transition)["work"]
            elif arguments["then"] == "compare_health" and host.transition:
                post_upgrade.compare_health(observed.member(host), host.transition)
            elif arguments["then"] == "verify" and not (self._task.check_mode and host.snapshot):
                if arguments["was_cut_off"]:
                    raise examining.lost_connection(name)
                _verify(host)
            elif arguments["then"] == "verify":
                # Check mode skips the steps that can't be simulated, and the recap must count them too.
                return {**result, "changed": bool(host.plan and host.plan["steps"])}
            return result
