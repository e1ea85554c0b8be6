"""What the locks on hosts and in clusters have in common."""

from __future__ import annotations

from .codes import Code
from .findings import Failure, error

LOCK_FILE = "/var/lib/gpuready/rollout.lock"  # on a host that is in no cluster
HEARTBEAT_SECONDS = 2
SILENCE_SECONDS = 12  # after which a lock may be taken over
LOCKED = (Code.RUN_IN_PROGRESS, Code.UPGRADE_IN_PROGRESS)


def in_progress(holder: str) -> Failure:
    """A holder's name starts with its playbook's."""
    code = Code.RUN_IN_PROGRESS if holder.startswith(("site", "accept", "uninstall")) else Code.UPGRADE_IN_PROGRESS
    cause, remedy = "Another run holds the lock.", "Let it finish. If it is killed, the next run carries on from it."
    return Failure(error(code, "lock", cause=cause, remedy=remedy, evidence=[holder]))
