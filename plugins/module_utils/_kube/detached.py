"""Letting a wait go on in the background while the controller reads its progress.

A module can answer only once. So it forks, and names a private folder: the child appends its lines and then its
result to `output` there, and ends by itself if the controller stops touching `reader`.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import Any

_ABANDONED_SECONDS = 60


def _end_if_abandoned(folder: str) -> None:
    with contextlib.suppress(OSError):
        while time.time() - os.path.getmtime(f"{folder}/reader") < _ABANDONED_SECONDS:
            time.sleep(1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def detach() -> dict[str, Any] | None:
    """In the parent, where to find the child. In the child, None, and its standard output is the file."""
    folder = tempfile.mkdtemp(prefix="gpuready-wait-")
    streams = [os.open(os.devnull, os.O_RDONLY)]
    streams += [os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o600) for name in ("output", "errors", "reader")]
    if pid := os.fork():
        return {"folder": folder, "pid": pid}
    os.setsid()
    tempfile.tempdir = folder  # so that the client's key files go with it
    for number, stream in enumerate(streams[:3]):
        os.dup2(stream, number)
    threading.Thread(target=_end_if_abandoned, args=[folder], daemon=True).start()
    return None


@contextlib.contextmanager
def leaving_all_to_the_child() -> Iterator[None]:
    """An orderly exit would remove the module's own payload, from which the child still imports."""
    try:
        yield
    finally:
        sys.stdout.flush()
        os._exit(0)


def say(line: str) -> None:
    os.write(1, f"{json.dumps(line)}\n".encode())
