"""containerd's config files on the host: reading them, trying candidates, and replacing one safely."""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
import time

from .. import _files
from .._diagnosis.finding import Failure, error
from .._host.system import Output, run

LARGEST_CONFIG = 2**20
BACKUPS = "/var/lib/gpuready/backups"


def unusable(path: str, cause: str, *evidence: str) -> Failure:
    remedy = "Correct the file. Nothing was changed."
    return Failure(error("containerd-config-invalid", path, cause=cause, remedy=remedy, evidence=evidence))


def read(path: str) -> str | None:
    """The file exactly, line ends included. None if there is none."""
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path):
        raise unusable(path, "It isn't a regular file.")
    if os.path.getsize(path) > LARGEST_CONFIG:
        raise unusable(path, "It is larger than 1 MiB, the most that is edited.")
    with open(path, "rb") as file:
        content = file.read()
    try:
        return content.decode()
    except UnicodeDecodeError as problem:
        line = content.count(b"\n", 0, problem.start) + 1
        raise unusable(path, f"Line {line} isn't UTF-8, which TOML requires.") from None


def read_matching(patterns: list[str]) -> list[tuple[str, str | None]]:
    paths = [path for each in patterns for path in (sorted(glob.glob(each)) if "*" in each else [each])]
    return [(path, read(path)) for path in paths]


def dump_candidate(executable: str, contents: list[str]) -> Output:
    """Have containerd load `contents` from a private folder. The first is the root, and imports N.toml for the rest."""
    with tempfile.TemporaryDirectory() as folder:
        for number, content in enumerate(contents):
            with open(f"{folder}/{number}.toml", "wb") as file:
                file.write(content.encode())
        return run(executable, "--config", f"{folder}/0.toml", "config", "dump", timeout=30)


def back_up(path: str) -> str:
    """Copy the file to where no daemon loads it. It may hold registry passwords, so only root can look there."""
    os.makedirs(BACKUPS, mode=0o700, exist_ok=True)
    prefix = f"{path.strip('/').replace('/', '_')}.{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}."
    descriptor, backup = tempfile.mkstemp(prefix=prefix, dir=BACKUPS)
    os.close(descriptor)
    shutil.copyfile(path, backup)
    return backup


def replace(path: str, content: str | None) -> None:
    _files.replace(path, None if content is None else content.encode())
