"""Keeping two runs from changing one host."""

from __future__ import annotations

import fcntl
import os
import time
from typing import Any

from ..._core import files
from ..._core.locking import LOCK_FILE, SILENCE_SECONDS, in_progress
from ..._core.system import System


def await_earlier_step() -> None:
    """A step outlives the run that began it. The lock goes with this process."""
    fcntl.flock(os.open("/run/gpuready.lock", os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX)


def lock(work: dict[str, Any]) -> dict[str, Any]:
    """Its holder keeps touching the file. Watching for that needs no common clock."""
    system = System()
    holder, touched, deadline = system.read(LOCK_FILE), system.modified(LOCK_FILE), time.monotonic() + SILENCE_SECONDS
    if work["was_locked"] and not holder:
        raise in_progress(
            "site, accept, upgrade or uninstall has changed the hosts since they were examined. Run again."
        )
    while holder and time.monotonic() < deadline:
        if system.modified(LOCK_FILE) != touched:
            raise in_progress(holder)
        time.sleep(0.5)
    await_earlier_step()
    if system.read(LOCK_FILE) not in (holder, ""):
        raise in_progress(system.read(LOCK_FILE))
    files.replace(LOCK_FILE, f"{work['rollout']}\n".encode())
    return {}
