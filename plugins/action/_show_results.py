# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: print the table that ends a run, and fail unless every row is a success."""

from __future__ import annotations

from typing import Any, cast

from ..module_utils._diagnosis.finding import errors
from ..plugin_utils._action import ControllerAction
from ..plugin_utils._plan.membership import with_nodes_for_hosts
from ..plugin_utils._plan.model import Plan
from ..plugin_utils._plan.observed import after_changes, registered
from ..plugin_utils._plan.operator.situation import names
from ..plugin_utils._report import Run, Table, finding_lines


class ActionModule(ControllerAction):
    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        plan = cast(Plan, registered(variables, "__gpu_plan_fleet"))
        nfd, waited, tested = (registered(variables, f"__gpu_operator_{name}") for name in ("nfd", "wait", "test"))
        table = Table(
            Run(with_nodes_for_hosts(after_changes(variables)), plan, self._task.check_mode, nfd, waited, tested)
        )
        findings = [*plan["findings"], *(each for task in (nfd, waited, tested) for each in task.get("findings", []))]
        result = {**self.show([*table.lines(), *finding_lines(findings)]), "findings": findings}
        if table.unsuccessful() or errors(findings):
            codes = (
                ", ".join(
                    dict.fromkeys(
                        each["code"] for each in findings if each in errors(findings) or each["code"] == "reboot-due"
                    )
                )
                or "see the failed task above"
            )
            return {"failed": True, "msg": f"Not ready: {names(table.unsuccessful()) or 'the cluster'} ({codes})."}
        return result
