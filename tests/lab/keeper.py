"""The one process of a lab that lives outside its namespaces.

It starts lab.boot as process 1 of new PID, mount and network namespaces. Ending that one process
makes the kernel end every other and drop every mount and link. The keeper then removes the cgroups.
"""

import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

from lab import cgroups, paths
from lab.shell import wait_until, write


def start_time(pid):
    """Tells a process from a later one with the same id. None if it has ended."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state == "Z" else fields[18]


def keep(scenario, owner):
    own_cgroups = [str(parent / f"gpuready-lab-{os.getpid()}") for parent in cgroups.parents()]
    woken, wake = os.pipe()
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, lambda *_: os.write(wake, b"x"))
    endings = [woken, *([os.pidfd_open(owner)] if owner else [])]

    namespaces = ["--pid", "--mount-proc", "--net", "--propagation=private", "--kill-child"]
    boot = [sys.executable, "-m", "lab.boot", scenario, *own_cgroups]
    unshare = subprocess.Popen(["setpriv", "--pdeathsig=KILL", "unshare", *namespaces, *boot])
    try:
        record = {"keeper": os.getpid(), "started": start_time(os.getpid()), "unshare": unshare.pid}
        write(paths.RECORD, json.dumps({**record, "cgroups": own_cgroups}))
        select.select([*endings, os.pidfd_open(unshare.pid)], [], [])
    finally:
        unshare.kill()
        unshare.wait()
        clean_up(own_cgroups)


def clean_up(own_cgroups):
    paths.READY.unlink(missing_ok=True)
    for cgroup in own_cgroups:
        cgroups.remove(Path(cgroup))
    paths.RECORD.unlink(missing_ok=True)


def running():
    """The record of the lab that is up, or None."""
    try:
        record = json.loads(paths.RECORD.read_text())
    except (FileNotFoundError, json.JSONDecodeError):
        return None
    return record if start_time(record["keeper"]) == record["started"] else None


def stop():
    if record := running():
        os.kill(record["keeper"], signal.SIGTERM)
        wait_until(lambda: start_time(record["keeper"]) is None, "the lab to stop")
    if paths.RECORD.exists():
        # The keeper was killed outright. The lab died with it, and its cgroups are left.
        clean_up(json.loads(paths.RECORD.read_text())["cgroups"])


if __name__ == "__main__":
    keep(sys.argv[1], int(sys.argv[2]))
