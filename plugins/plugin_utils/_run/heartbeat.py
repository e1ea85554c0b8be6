"""Keeping a lock for exactly as long as its playbook runs.

A lock that lasted as long as the longest step would keep the next run out for hours after a kill. So a process on the
controller renews it every few seconds, through the connection of the task that took it, and releases it at the end.
"""

from __future__ import annotations

import fcntl
import os
import shlex
import signal
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._core.locking import HEARTBEAT_SECONDS
from .store import Store, is_alive, playbook_pid

_LOST = 3
_LONGEST_SECONDS = 15  # of a renewal or a release, on a connection that has gone silent
_RUNNING, _RELEASED = "heartbeat", "released"


def _leave_the_worker(kept: int) -> None:
    """Whoever reads Ansible's output would wait for any descriptor that stayed open."""
    os.setsid()
    Display().verbosity = 0
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(descriptor) for descriptor in os.listdir("/dev/fd")} - {nowhere, kept}:
        os.dup2(nowhere, descriptor)


def _time_out(*_: object) -> NoReturn:
    raise TimeoutError


def _attempt(request: Callable[[], object]) -> object:
    """None if there was no answer, as from a host that is rebooting."""
    signal.signal(signal.SIGALRM, _time_out)
    try:
        signal.alarm(_LONGEST_SECONDS)
        return request()
    except Exception:
        return None
    finally:
        signal.alarm(0)


def _beat(store: Store, renew: Callable[[], bool], release: Callable[[], object]) -> None:
    due = 0.0
    while is_alive(playbook_pid()):
        if (store.folder / _RELEASED).exists():
            _attempt(release)
            return
        if time.monotonic() > due:
            if _attempt(renew) is False:
                with store.changing_schedule() as schedule:
                    schedule.is_stopped = schedule.has_lost_lock = True
                return
            due = time.monotonic() + HEARTBEAT_SECONDS
        time.sleep(0.1)
    # The lock is left to lapse, which gives a step that outlives the playbook time to end.
    store.remove()


def keep(store: Store, renew: Callable[[], bool], release: Callable[[], object]) -> None:
    """`renew` returns whether the lock may still be this run's."""
    with open(store.folder / f"{_RUNNING}.lock", "w", encoding="utf-8") as running:
        fcntl.flock(running, fcntl.LOCK_SH)
        if os.fork():
            return
        try:
            _leave_the_worker(running.fileno())
            _beat(store, renew, release)
        finally:
            os._exit(0)


def release_all(store: Store) -> None:
    (store.folder / _RELEASED).touch()
    with store.exclusive(_RUNNING):
        (store.folder / _RELEASED).unlink()


def on_file(action: ActionBase, command: str, path: str, holder: str) -> bool:
    """Run a command on a file of the task's host. Returns False, and doesn't, if the file no longer names `holder`."""
    file = shlex.quote(path)
    script = f"grep -qsxF -- {shlex.quote(holder)} {file} || exit {_LOST}; {command.format(file)}"
    return bool(action._low_level_execute_command(script)["rc"] != _LOST)


def end_with_the_playbook(store: Store) -> None:
    """A task's process outlives a playbook that is killed, and would go on changing the cluster without the lock."""

    def watch() -> None:
        while is_alive(playbook_pid()):
            time.sleep(0.2)
        store.remove()
        if os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGTERM)  # at which Helm marks its revision as failed
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
