"""Process 1 of the lab's namespaces: builds everything, says so, and stays."""

import os
import shutil
import socket
import sys
import time
from functools import partial
from pathlib import Path

import yaml

from lab import cluster, host, images, network, operands, paths, scenario
from lab.archive import site
from lab.shell import locked, run, wait_until, write


def make_scratch():
    run("mount", "-t", "tmpfs", "-o", "mode=755", "lab", "/run")
    for folder in ("home", "image", "shared", "ssh", "tmp"):
        (paths.SCRATCH / folder).mkdir(parents=True)
    # Overlay options can't quote a path, so the image is given a plain one.
    run("mount", "--bind", images.HOST_ROOT, paths.SCRATCH / "image")


def write_access(hosts):
    """Write the SSH settings and the inventory. Returns the public key."""
    key, known_hosts, config = paths.SCRATCH / "id", paths.SCRATCH / "known_hosts", paths.SCRATCH / "ssh_config"
    run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", key)
    write(known_hosts, f"* {(images.HOST_ROOT / 'etc/ssh/ssh_host_ed25519_key.pub').read_text()}")
    aliases = "".join(f"Host {each.name}\n  HostName {each.address}\n" for each in hosts)
    # The default key exchange takes several times as long.
    common = (
        f"User {images.USER}\nIdentityFile {key}\nUserKnownHostsFile {known_hosts}\nKexAlgorithms curve25519-sha256\n"
    )
    write(config, f"{aliases}Host *\n{common}")
    variables = {
        "ansible_user": images.USER,
        "ansible_ssh_common_args": f"-F {config}",
        "ansible_python_interpreter": "/usr/bin/python3",
        "ansible_pipelining": True,
        "gpuready_mirror": site.URL,
        "gpu_operator_chart": str(operands.CHART),
        "gpuready_device_plugin_chart": str(operands.PLUGIN_CHART),
    }
    inventory = {"all": {"hosts": {each.name: {"ansible_host": each.address} for each in hosts}, "vars": variables}}
    write(paths.INVENTORY, yaml.safe_dump(inventory, sort_keys=False))
    return key.with_suffix(".pub").read_text()


def answers_ssh(each):
    with socket.socket() as connection:
        return connection.connect_ex((each.address, 22)) == 0


def reap_orphans_forever():
    while True:
        try:
            os.wait()
        except ChildProcessError:
            time.sleep(1)


def main(name, *lab_cgroups):
    lab = scenario.load(name)
    make_scratch()
    with locked(paths.IMAGES):
        site.ensure_built()
    network.connect(lab)
    public_key = write_access(lab.hosts)
    shutil.copy(images.BUSYBOX_LAYER, paths.SCRATCH / "shared")
    for each in lab.hosts:
        host.prepare(each, public_key)
    if lab.control_plane:
        operands.prepare_chart()
        operands.write_images(paths.SCRATCH / "shared/images.tar")
        cluster.configure(lab)
    for each in lab.hosts:
        host.boot(each, [Path(cgroup) for cgroup in lab_cgroups])
    site.serve()
    # Each only until it answers, as sshd shuts out a client that keeps connecting and never logs in.
    for each in lab.hosts:
        wait_until(partial(answers_ssh, each), f"{each.name} to answer SSH")
    if lab.control_plane:
        cluster.wait_for_nodes(lab)
    paths.READY.touch()
    reap_orphans_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
