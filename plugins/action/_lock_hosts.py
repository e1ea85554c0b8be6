# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: take the lock of the hosts that are in no cluster, on the one that stands for them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._core.codes import Code
from ..module_utils._core.findings import Failure, error
from ..module_utils._core.locking import LOCK_FILE
from ..plugin_utils._data import plain
from ..plugin_utils._run import heartbeat
from ..plugin_utils._run.action import Action, Variables
from ..plugin_utils._run.state import Schedule


class ActionModule(Action):
    def _lock(self, schedule: Schedule, variables: Variables) -> None:
        host = self.store.host(str(schedule.lock_host))
        work = {"rollout": schedule.holder, "was_locked": bool(host and host.snapshot and host.snapshot["has_lock"])}
        try:
            self.call_quietly("gpuready.nvidia._host_step", {"step": "lock", "work": work}, variables)
        except AnsibleConnectionFailure as problem:
            cause, remedy = "The connection to the host was lost.", "Bring it back, and run again."
            raise Failure(
                error(
                    Code.HOST_UNREACHABLE,
                    str(schedule.lock_host),
                    cause=cause,
                    remedy=remedy,
                    evidence=[problem.message],
                )
            ) from None
        on_file = partial(heartbeat.on_file, self, path=LOCK_FILE, holder=schedule.holder)
        heartbeat.keep(self.store, partial(on_file, "touch -c {}"), partial(on_file, "rm {0}; rmdir $(dirname {0})"))

    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        try:
            self._lock(self.store.schedule(), variables)
        except Failure as failure:
            with self.store.changing_run() as run, self.store.changing_schedule() as schedule:
                run.refusal, schedule.batches, schedule.stages = plain(failure.findings), [], {}
        return {}
