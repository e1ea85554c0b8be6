# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: record how far a host has come. After `failed`, no further batch starts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils._core.codes import Code
from ..module_utils._core.files import disk_full
from ..module_utils._core.findings import Finding, error
from ..plugin_utils._data import plain

# Ansible loads an action before it forks, so these runs are compiled once, and not in every worker.
from ..plugin_utils._run import (  # pylint: disable=unused-import
    others,  # noqa: F401
    output,
)
from ..plugin_utils._run.action import ControllerAction, Variables


def _explained(failed: dict[str, Any], host: str) -> Finding:
    """Of a task that isn't the collection's own."""
    said = [str(failed.get(name) or "")[-2000:] for name in ("msg", "stdout", "stderr")]
    if "rebooted" in failed:
        cause, remedy = "The host hasn't come back from its reboot.", "Look at its console. Once it is up, run again."
        return error(Code.REBOOT_FAILED, host, cause=cause, remedy=remedy, evidence=said)
    if "no space left on device" in " ".join(said).lower():
        return disk_full(host, *said)
    cause, remedy = "A change to the host failed.", "Fix what the evidence names, and run again."
    return error(Code.HOST_CHANGE_FAILED, host, cause=cause, remedy=remedy, evidence=said)


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {
        "progress": {"type": "str", "choices": ["begun", "changing", "done", "failed"], "required": True}
    }

    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        with (
            self.store.changing_host(plain(variables["inventory_hostname"])) as host,
            self.store.changing_schedule() as schedule,
        ):
            if arguments["progress"] == "failed":
                failed = plain(variables["ansible_failed_result"])
                host.failures += [] if failed.get("is_recorded") else [_explained(failed, host.name)]
                host.transition, schedule.is_stopped = host.rollback, True
            elif arguments["progress"] == "done" and host.failures:
                host.progress = "rolled back"
            else:
                host.progress = arguments["progress"]
            if host.progress == "done":
                schedule.hosts_done += 1
                output.say(f"{schedule.hosts_done} of {sum(map(len, schedule.batches))} hosts are done.")
        return {}
