# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: run the private module that the task names, so that its failure is recorded like any step's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils._run.action import HostAction, Variables, checked


class ActionModule(HostAction):
    def _arguments(self) -> dict[str, Any]:
        return dict(self._task.args)  # the module checks them

    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        module = str(self._task.action)  # in ansible-core 2.16, resolved_action is this action's own name
        return checked(module, self._execute_module(module, arguments, task_vars=variables))
