"""Child cgroups for the hosts: the one thing of the lab's that doesn't vanish with its namespaces."""

import contextlib
import errno
import os
from pathlib import Path

from lab.shell import wait_until

ROOT = Path("/sys/fs/cgroup")


def parents():
    """The cgroup under which the lab lives, in each hierarchy."""
    if (ROOT / "cgroup.controllers").exists():
        # On v2, only the root may both hold processes and hand controllers to its children.
        return [ROOT]
    found = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        folder = ROOT / (controllers.removeprefix("name=") or "unified") / own.lstrip("/")
        if folder.is_dir():
            found.append(folder)
    return found


def create(cgroup):
    cgroup.mkdir(exist_ok=True)
    if not (cgroup / "cgroup.controllers").exists():
        # A v1 cpuset starts with no CPUs and no memory, and admits no process until it has both.
        for name in ("cpuset.cpus", "cpuset.mems"):
            if (cgroup / name).exists():
                (cgroup / name).write_text((cgroup.parent / name).read_text())


def remove(cgroup):
    def emptied():
        try:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                with contextlib.suppress(FileNotFoundError):
                    Path(folder).rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
        return not cgroup.exists()

    wait_until(emptied, f"{cgroup} to empty", timeout=30)


def delegate(cgroup):
    """On v2, pass on to the children whatever controllers this cgroup has."""
    available = cgroup / "cgroup.controllers"
    if available.exists() and (controllers := available.read_text().split()):
        (cgroup / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
