# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: make the plan. It holds the user's Helm values, so its task is no_log and _show_plan prints it."""

from __future__ import annotations

from typing import Any, ClassVar

from ..plugin_utils._action import ControllerAction
from ..plugin_utils._plan import fleet, observed
from ..plugin_utils._plan.model import PARTS


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "parts": {"type": "list", "choices": PARTS, "required": True},
        "again": {"type": "bool", "required": True},
    }

    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        if arguments["again"]:
            return dict(fleet.plan(observed.after_changes(variables), arguments["parts"]))
        return dict(fleet.plan(observed.everything(variables, variables["ansible_play_batch"]), arguments["parts"]))
