# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: make the plan. It holds the user's Helm values, so its task is no_log and _show_plan prints it."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from ansible.errors import AnsibleError

from ..module_utils._diagnosis.finding import errors
from ..plugin_utils._action import ControllerAction
from ..plugin_utils._plan import fleet, observed
from ..plugin_utils._plan.model import PARTS
from ..plugin_utils._plan.operator import files


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "parts": {"type": "list", "choices": PARTS, "required": True},
        "after": {"type": "str", "choices": ["nothing", "hosts", "round"], "required": True},
    }

    def _read(self, variables: dict[str, Any], name: str) -> bytes:
        """From where Ansible was started, or else from beside the inventory or the playbook. Vault is decrypted."""
        folders = ["", variables.get("inventory_dir") or "", variables["playbook_dir"]]
        places = [os.path.join(str(folder), os.path.expanduser(name)) for folder in folders]
        if not (path := next(filter(os.path.isfile, places), None)):
            raise files.unusable(name, "There is no such file on the controller.")
        if os.path.getsize(path) > files.LARGEST:
            raise files.unusable(name, "It is larger than 1 MiB, the most that is read.")
        try:
            with open(self._loader.get_real_file(os.path.abspath(path), decrypt=True), "rb") as file:
                return file.read()
        except (AnsibleError, OSError) as problem:
            raise files.unusable(name, f"It can't be read: {problem}") from None
        finally:
            self._loader.cleanup_all_tmp_files()

    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        after, parts = arguments["after"], arguments["parts"]
        seen = (
            observed.everything(variables, variables["ansible_play_batch"])
            if after == "nothing"
            else observed.after_changes(variables)
        )
        seen = files.loaded(seen, partial(self._read, variables)) if "operator" in parts else seen
        if after != "round":
            return dict(fleet.plan(seen, parts))
        last = observed.registered(variables, "__gpu_plan_fleet")
        plan = fleet.plan(replace(seen, earlier=last["cluster"]), parts)
        if plan["refused"] or not plan["cluster"] or plan["hosts_pending"]:
            # The table is made from the last plan that had the hosts in it.
            return {
                **last,
                "refused": True,
                "findings": plan["findings"] if errors(plan["findings"]) else [fleet.HOSTS_LEFT_BEHIND],
            }
        return dict(plan)
