# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The controller's half of containerd_runtime: hosts have no TOML library, so the edit is made here."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils._core.findings import Failure, Finding
from ..module_utils._host.runtime.changes import DesiredRuntime
from ..module_utils._host.runtime.model import HANDLER
from ..module_utils._nvidia.distributions import DISTRIBUTIONS
from ..plugin_utils._run.action import HostAction
from ..plugin_utils._run.requirements import require

_WITH_CONTAINERD = [name for name, distribution in DISTRIBUTIONS.items() if distribution.engine == "containerd"]
_PLACE = ("distribution", "path", "executable", "service", "timeout")


class ActionModule(HostAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "distribution": {"type": "str", "default": "auto", "choices": ["auto", *_WITH_CONTAINERD]},
        "path": {"type": "str"},
        "executable": {"type": "str"},
        "service": {"type": "str"},
        "name": {"type": "str", "default": HANDLER},
        "runtime_path": {"type": "str", "default": "/usr/bin/nvidia-container-runtime"},
        "set_as_default": {"type": "bool"},
        "enable_cdi": {"type": "bool"},
        "timeout": {"type": "int"},
        "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
    }

    def failed(self, findings: list[Finding], variables: dict[str, Any]) -> dict[str, Any]:
        return (
            super().failed(findings, variables) if self.store.schedule().awaits_table else Failure(*findings).result()
        )

    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        require("tomlkit")
        from ..plugin_utils._containerd.change import change

        def on_host(**operation: Any) -> dict[str, Any]:
            place = {name: arguments[name] for name in _PLACE if arguments[name] is not None}
            return self.call_quietly("gpuready.nvidia._runtime", {**place, **operation}, variables)

        present = arguments["state"] == "present"
        desired = DesiredRuntime(
            arguments["name"], arguments["runtime_path"], present, arguments["set_as_default"], arguments["enable_cdi"]
        )
        result = change(desired, on_host, check_mode=self._task.check_mode)
        return {name: value for name, value in result.items() if name != "diff" or self._task.diff}
