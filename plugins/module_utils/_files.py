"""Changing a file so that it is never half written."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import tempfile

from ._diagnosis.finding import Failure, error
from ._host.system import System


def _staging_folder(path: str, *, above: bool) -> str:
    folder = os.path.dirname(path)
    os.makedirs(folder, mode=0o755, exist_ok=True)
    # A rename can't cross a mount, even one of the same file system.
    mounts = System().read("/proc/self/mountinfo") if above else ""
    return os.path.dirname(folder) if above and f" {folder} " not in mounts else folder


def replace(path: str, content: bytes | None, *, stage_above: bool = False) -> None:
    """Give `path` this content in one step, keeping its owner, mode, label and links. None removes it."""
    path = os.path.realpath(path)
    if content is None:
        os.unlink(path)
        return
    folder = _staging_folder(path, above=stage_above)
    descriptor, staged = tempfile.mkstemp(prefix=".gpuready-", suffix=".tmp", dir=folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        if os.path.exists(path):
            old = os.stat(path)
            os.chown(staged, old.st_uid, old.st_gid)
            shutil.copystat(path, staged)  # with extended attributes, where SELinux keeps its label
            os.utime(staged)
        else:
            os.chmod(staged, 0o644)
        os.replace(staged, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(staged)


def inaccessible(problem: OSError, subject: str) -> Failure:
    remedy = "Run as root, and check that the file system is writable and has room."
    return Failure(error("file-inaccessible", problem.filename or subject, cause=f"{problem.strerror}.", remedy=remedy))


def outlive_the_connection() -> None:
    """From here on, a dropped connection doesn't stop the module between a change and its check."""
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        # A handler, and not SIG_IGN, which the services that a package starts would inherit.
        signal.signal(ending, lambda *_: None)
