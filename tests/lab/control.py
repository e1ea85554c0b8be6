"""Start a lab, run commands in it, and stop it."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from lab import containerds, images, keeper, paths, scenario, tuning
from lab.archive import debian
from lab.shell import LabError, locked, wait_until


def build_image():
    with locked(paths.IMAGES):
        images.ensure_host_image()


def up(name, owner=0):
    """Boot a scenario. With `owner`, a process id, the lab stops when that process ends."""
    if os.geteuid() != 0:
        raise LabError("The lab boots hosts in Linux namespaces, which needs root.")
    if keeper.running():
        raise LabError("A lab is already up. Stop it with: make lab-down")
    for host in scenario.load(name).hosts:
        if host.is_real:
            with locked(paths.DEBIAN / host.os):
                debian.ensure_fetched(host.os)
    build_image()
    if any(host.containerd for host in scenario.load(name).hosts):
        containerds.newest()  # fetched now, since the lab has no route out
    keeper.stop()
    shutil.rmtree(paths.STATE, ignore_errors=True)
    paths.STATE.mkdir(parents=True, mode=0o700)
    with paths.LOG.open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "lab.keeper", name, str(owner)],
            env={**os.environ, "PYTHONPATH": str(paths.SOURCE.parent)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        wait_until(lambda: paths.READY.exists() or process.poll() is not None, "the lab to boot", timeout=300)
    except BaseException:
        process.terminate()
        process.wait()
        raise
    if not paths.READY.exists():
        raise LabError(f"The lab did not boot:\n{paths.LOG.read_text()[-4000:]}")


down = keeper.stop


@contextlib.contextmanager
def booted(name):
    up(name, owner=os.getpid())
    try:
        yield
    finally:
        down()


def inside(*command):
    """`command`, wrapped to run on the lab's controller: the only place that reaches its hosts."""
    record = keeper.running()
    if not record:
        raise LabError("No lab is up. Start one with: make lab-up")
    namespaces = Path(f"/proc/{record['unshare']}/ns")
    return [
        "nsenter",
        f"--mount={namespaces}/mnt",
        f"--net={namespaces}/net",
        f"--pid={namespaces}/pid_for_children",
        "env",
        f"--chdir={Path.cwd()}",
        # Connections and caches of one lab must not outlive it: the next has the same addresses.
        f"ANSIBLE_SSH_CONTROL_PATH_DIR={paths.SCRATCH}/ssh",
        f"TMPDIR={paths.SCRATCH}/tmp",
        f"HOME={paths.SCRATCH}/home",
        "PYTHONUNBUFFERED=1",  # or a task's progress reaches a pipe only when the task ends
        "NO_PROXY=*",
        "no_proxy=*",
        *(f"{name}={value}" for name, value in tuning.controller_environment().items()),
        *map(str, command),
    ]


def on_host(name, script):
    """A command that runs a shell script as root on one host."""
    shared = ("-oControlMaster=auto", "-oControlPersist=60", f"-oControlPath={paths.SCRATCH}/tmp/ssh-%n")
    return inside("ssh", "-F", paths.SCRATCH / "ssh_config", *shared, name, "sudo", "sh", "-ec", shlex.quote(script))
