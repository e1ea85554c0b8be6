# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The controller's half of containerd_runtime: hosts have no TOML library, so the edit is made here."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._action import Action
from ..plugin_utils._requirements import require


class ActionModule(Action):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "path": {"type": "str", "default": "/etc/containerd/config.toml"},
        "executable": {"type": "str", "default": "containerd"},
        "runtime_path": {"type": "str", "default": "/usr/bin/nvidia-container-runtime"},
        "set_as_default": {"type": "bool"},
        "enable_cdi": {"type": "bool"},
        "service": {"type": "str", "default": "containerd"},
        "timeout": {"type": "int", "default": 60},
        "state": {"type": "str", "default": "present", "choices": ["present", "absent"]},
    }

    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        require("tomlkit")
        from ..plugin_utils._containerd.change import change

        def on_host(**operation: Any) -> dict[str, Any]:
            daemon = {name: arguments[name] or "" for name in ("path", "executable", "service")}
            options = {**daemon, "timeout": arguments["timeout"], **operation}
            return self.call_quietly("gpuready.nvidia._containerd_config", options, variables)

        return change(arguments, on_host, check_mode=self._task.check_mode, diff=self._task.diff)
