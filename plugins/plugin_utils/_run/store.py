"""The run's state, in a private folder on the controller.

Each task is a process of its own. Variables could carry state between them too, but Ansible would copy it for every
host and task, and show its secrets. The folder is in Ansible's own temporary one, which goes when the playbook ends.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import multiprocessing
import os
import pickle
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ansible import constants

from ...module_utils._core.codes import Code
from ...module_utils._core.findings import Failure, error
from ...module_utils._core.system import System
from .state import HostState, Schedule

if TYPE_CHECKING:
    from .run import Run

NOT_STARTED = error(
    Code.RUN_UNSUPPORTED,
    "play",
    cause="The tasks that examine the hosts were skipped, as by --start-at-task, so there is no plan.",
    remedy="Run from the start, which repeats nothing that is done.",
)


def playbook_pid() -> int:
    return (multiprocessing.parent_process() or multiprocessing.current_process()).pid or 0


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return not System().read(f"/proc/{pid}/stat").rpartition(")")[2].startswith(" Z")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def _prefix() -> str:
    """Machines and containers can share a home folder, and a process id means something in only one of them."""
    return f"gpuready-{_digest(os.uname().nodename + os.path.basename(os.path.realpath('/proc/self/ns/pid')))}-"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)

    @classmethod
    def of_playbook(cls) -> Store:
        return cls(Path(constants.DEFAULT_LOCAL_TMP, f"{_prefix()}{playbook_pid()}"))  # type: ignore[attr-defined]

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def remove_abandoned(self) -> None:
        """Those of playbooks that were killed, which hold a kubeconfig and the settings' secrets."""
        for folder in self.folder.parents[1].glob(f"ansible-local-*/{_prefix()}*"):
            if not is_alive(int(folder.name.rpartition("-")[2])):
                shutil.rmtree(folder, ignore_errors=True)

    def _load(self, name: str) -> Any:
        try:
            return pickle.loads((self.folder / name).read_bytes())
        except FileNotFoundError:
            return None

    def _save(self, name: str, value: object) -> None:
        staged = self.folder / f"{name}.{os.getpid()}"
        staged.write_bytes(pickle.dumps(value))
        staged.replace(self.folder / name)

    @contextlib.contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Among the tasks of one playbook."""
        with open(self.folder / f"{name}.lock", "w", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def host(self, name: str) -> HostState | None:
        return cast("HostState | None", self._load(f"host-{_digest(name)}"))

    def save_host(self, host: HostState) -> None:
        self._save(f"host-{_digest(host.name)}", host)

    @contextlib.contextmanager
    def changing_host(self, name: str) -> Iterator[HostState]:
        host = self.host(name) or HostState(name)
        try:
            yield host
        finally:
            self.save_host(host)

    def schedule(self) -> Schedule:
        return self._load("schedule") or Schedule()

    @contextlib.contextmanager
    def changing_schedule(self) -> Iterator[Schedule]:
        with self.exclusive("schedule"):
            yield (schedule := self.schedule())
            self._save("schedule", schedule)

    def begin(self, run: Run, schedule: Schedule) -> None:
        self._save("run", run)
        self._save("schedule", schedule)

    @contextlib.contextmanager
    def changing_run(self) -> Iterator[Run]:
        if not (run := self._load("run")):
            raise Failure(NOT_STARTED)
        try:
            yield run
        finally:
            self._save("run", run)
