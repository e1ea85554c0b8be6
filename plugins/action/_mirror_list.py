# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: write the list of what to mirror."""

from __future__ import annotations

import json
import os
from typing import Any, cast

from ..module_utils import _files
from ..module_utils._diagnosis.finding import Failure, error
from ..plugin_utils._action import ControllerAction
from ..plugin_utils._plan import mirror_list, observed
from ..plugin_utils._plan.model import Plan


class ActionModule(ControllerAction):
    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        seen, plan = observed.after_changes(variables), cast(Plan, observed.registered(variables, "__gpu_plan_fleet"))
        listed = mirror_list.make(seen, plan, observed.registered(variables, "__gpu_plan_chart").get("images", []))
        path = os.path.abspath(os.path.expanduser(seen.settings["gpuready_mirror_list"]))
        try:
            _files.replace(path, f"{json.dumps(listed, indent=1)}\n".encode())
        except OSError as problem:
            remedy = "Name a file that can be written as gpuready_mirror_list."
            raise Failure(error("file-inaccessible", path, cause=f"{problem.strerror}.", remedy=remedy)) from None
        return self.show([f"What to mirror is listed in {path}"])
