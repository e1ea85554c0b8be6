# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: run one stage of the cluster's steps. The first host's task does it, and each reports the change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, get_args

from ..module_utils._core.findings import Failure, errors
from ..plugin_utils._run import output
from ..plugin_utils._run.action import ControllerAction, Variables, unexpected
from ..plugin_utils._run.cluster import connect
from ..plugin_utils._run.state import Stage


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "stage": {"type": "str", "choices": list(get_args(Stage)), "required": True}
    }

    def _run_stage(self, stage: Stage, variables: Variables) -> None:
        with self.store.changing_run() as run:
            run.has_changed_cluster = run.check_mode
            try:
                if not run.check_mode and (cluster := connect(self, variables)):
                    run.run_stage(self.store, stage, cluster)
            except Exception as problem:  # or the next host's task would run the stage again
                failure = problem if isinstance(problem, Failure) else unexpected(problem, "Planning")
                run.failures += failure.findings
                output.say(f"cluster: Failed with {output.codes(errors(failure.findings))}. The cause follows below.")
        with self.store.changing_schedule() as schedule:
            schedule.stages_run[stage] = run.has_changed_cluster
            schedule.is_stopped |= bool(run.failures)

    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        stage = arguments["stage"]
        with self.store.exclusive("cluster"):
            schedule = self.store.schedule()
            if stage not in schedule.stages_run and not schedule.is_stopped:
                self._run_stage(stage, variables)
        changed = self.store.schedule().stages_run.get(stage)
        return {"skipped": True, "msg": "The run has stopped."} if changed is None else {"changed": changed}
