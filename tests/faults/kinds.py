"""What can go wrong. Each lasts as long as its block."""

import contextlib
import subprocess

from lab import control, paths
from lab.archive import site
from lab.client import sh
from lab.shell import run

# As each package manager itself takes its lock. apt's and rpm's are fcntl locks; the others are files with a pid.
_HOLD_LOCK = """
import fcntl, os, sys
if os.path.exists("/etc/rpm/macros"):
    path = "/run/zypp.pid" if "sles" in open("/etc/os-release").read() else "/var/cache/dnf/metadata_lock.pid"
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(str(os.getpid()))
else:
    fcntl.lockf(file := open("/var/lib/dpkg/lock-frontend", "w"), fcntl.LOCK_EX)
print("held", flush=True)
sys.stdin.read()
"""


def sockets_of(host):
    """A folder for Ansible's SSH connections to it, apart from those to other hosts."""
    return paths.SCRATCH / "ssh" / host.name


def own_sockets(host):
    return {"ANSIBLE_SSH_CONTROL_PATH_DIR": sockets_of(host)}


@contextlib.contextmanager
def controller_killed(trial):
    trial.running.kill()
    yield


@contextlib.contextmanager
def cut_off(host):
    hang_up = f'for socket in {sockets_of(host)}/*; do ssh -O exit -S "$socket" any; done; true'
    run(*control.inside("sh", "-c", hang_up))
    run(*control.inside("ip", "route", "add", "unreachable", host.address))
    try:
        yield
    finally:
        run(*control.inside("ip", "route", "delete", "unreachable", host.address))


def ssh_cut(trial):
    return cut_off(trial.host)


@contextlib.contextmanager
def disk_full(trial):
    """With a few blocks to spare, so that writes fail in the middle as well as at the start."""
    disk, spare = trial.host.scratch, trial.random.choice([0, 0, 4, 16, 64])
    shrink = f"mount -o remount,size=$(($(df -k --output=used {disk} | tail -1) + {spare}))k {disk}"
    run(*control.inside("sh", "-c", f"until {shrink}; do :; done"))
    try:
        yield
    finally:
        run(*control.inside("mount", "-o", "remount,size=50%", disk))


@contextlib.contextmanager
def package_lock_held(trial):
    command = control.on_host(trial.host.name, f"python3 -c '{_HOLD_LOCK}'")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        yield


@contextlib.contextmanager
def repository_gone(trial):
    (marker := site.outage_for(trial.host.address)).touch()
    try:
        yield
    finally:
        marker.unlink()


@contextlib.contextmanager
def api_gone(trial):
    sh(trial.control_plane, "systemctl stop kube-apiserver")
    try:
        yield
    finally:
        sh(trial.control_plane, "systemctl start kube-apiserver; systemctl restart kube-api-ready")


OF_A_HOST = (controller_killed, ssh_cut, disk_full, package_lock_held, repository_gone)
OF_A_CLUSTER = (api_gone, controller_killed)
# What a run that fails must say. Of a lost API Helm speaks itself.
CAUSES = {
    ssh_cut: ("host-unreachable",),
    disk_full: ("disk-full", "No space left on device"),
    package_lock_held: ("package-lock-busy",),
    repository_gone: ("package-repo-broken",),
    api_gone: ("api-unreachable", "helm-failed"),
}
