# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: release the locks, print the table that ends a run, publish its report, and tell which hosts are to fail."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._core.findings import Failure, errors
from ..module_utils._core.locking import in_progress
from ..plugin_utils._data import plain
from ..plugin_utils._run import heartbeat, output, plan_text
from ..plugin_utils._run.action import ControllerAction, Variables


def _published(report: dict[str, Any]) -> dict[str, Any]:
    # By another name than the fact, since AWX hands it to a workflow's next job as an extra variable.
    stats = {"data": {"gpuready_last_report": report}, "per_host": False, "aggregate": False}
    return {"report": report, "ansible_stats": stats}


class ActionModule(ControllerAction):
    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        heartbeat.release_all(self.store)
        with self.store.changing_run() as run, self.store.changing_schedule() as schedule:
            has_shown_all, schedule.awaits_table, schedule.awaits_report = schedule.awaits_report, False, False
            if not run.observed.scope.chosen:
                return {"failures": {}}
            if schedule.has_lost_lock:
                run.failures += in_progress(
                    "site, accept, upgrade or uninstall took over when this run was silent."
                ).findings
            outcome = run.outcome(self.store)
        if has_shown_all:
            return _published(outcome.report())
        if not run.kind.has_table:
            if faults := errors(
                run.failures if run.check_mode or "operator" not in run.kind.parts else outcome.findings
            ):
                raise Failure(*faults)
            return {}
        return {
            **output.show([*outcome.lines(), *plan_text.consent_lines(outcome.findings)]),
            **_published(outcome.report()),
            "failures": outcome.failures(plain(variables["ansible_play_hosts_all"])),
        }
