"""Laying a host out as a Kubernetes distribution or a container engine does: paths, units and kubeconfigs."""

import json
import shutil
from dataclasses import dataclass

from lab import containerds, images, paths
from lab.shell import write

PROGRAMS = paths.STANDINS / "runtimes"
SUPERVISOR = "KillMode=process\nDelegate=yes\nType=notify\nNotifyAccess=all"
SNAP_DATA = "/var/snap/microk8s/8511"


@dataclass(frozen=True)
class Layout:
    unit: str = "containerd"
    socket: str = "/run/containerd/containerd.sock"
    admin_kubeconfig: str = "/etc/kubernetes/admin.conf"
    api_server: str = "https://127.0.0.1:6443"  # as that kubeconfig has it
    kubelet_kubeconfig: str = "/etc/kubernetes/kubelet.conf"
    kubelet_flags: str = ""  # by which its Node is known; {version} is Kubernetes'
    embeds_kubernetes: bool = False  # the kubelet and the API server restart with the unit


def layout(host):
    name, is_server = host.distribution, host.control_plane
    if name in ("k3s", "rke2"):
        unit = f"{name}-agent" if not is_server else {"k3s": "k3s", "rke2": "rke2-server"}[name]
        return Layout(
            unit,
            "/run/k3s/containerd/containerd.sock",
            f"/etc/rancher/{name}/{name}.yaml",
            kubelet_kubeconfig=f"{host.data_dir or f'/var/lib/rancher/{name}'}/agent/kubelet.kubeconfig",
            kubelet_flags=f"--version={{version}}+{ {'k3s': 'k3s1', 'rke2': 'rke2r1'}[name] }",
            embeds_kubernetes=True,
        )
    if name == "k0s":
        data = host.data_dir or "/var/lib/k0s"
        unit = "k0scontroller" if is_server or host.has_admin else "k0sworker"
        files = (f"{data}/pki/admin.conf", "https://localhost:6443", f"{data}/kubelet.conf")
        return Layout(unit, "/run/k0s/containerd.sock", *files, "--version={version}+k0s", embeds_kubernetes=True)
    if name == "microk8s":
        return Layout(
            "snap.microk8s.daemon-containerd",
            "/var/snap/microk8s/common/run/containerd.sock",
            f"{SNAP_DATA}/credentials/client.config",
            "https://127.0.0.1:16443",
            f"{SNAP_DATA}/credentials/kubelet.config",
            "--node-labels=microk8s.io/cluster=true",
        )
    return Layout()


def _put(host, path, content, mode=0o644):
    write(host.root / path.lstrip("/"), content, mode)


def _put_program(host, source, path):
    _put(host, path, source.read_bytes(), 0o755)


def _put_containerd(host, path):
    default = images.HOST_ROOT / "usr/bin/containerd"
    _put_program(host, containerds.newest() if host.containerd == "newest" else default, path)


def _ranchers(host):
    name = host.distribution
    data = host.data_dir or f"/var/lib/rancher/{name}"
    _put_containerd(host, f"{data}/{'data/current/bin' if name == 'k3s' else 'bin'}/containerd")
    _put_program(host, PROGRAMS / "rancher", f"/usr/local/bin/{name}")
    _put(host, f"/etc/rancher/{name}/config.yaml", f"data-dir: {data}\n" if host.data_dir else "")
    return f"/usr/local/bin/{name} {'server' if host.control_plane else 'agent'}"


def _k0s(host):
    _put_containerd(host, f"{host.data_dir or '/var/lib/k0s'}/bin/containerd")
    _put_program(host, PROGRAMS / "k0s", "/usr/local/bin/k0s")
    return "/usr/local/bin/k0s worker" + (f" --data-dir={host.data_dir}" if host.data_dir else "")


def _microk8s(host):
    _put_containerd(host, "/snap/microk8s/8511/bin/containerd")
    _put_program(host, PROGRAMS / "microk8s", "/snap/microk8s/8511/run-containerd")
    _put(host, f"{SNAP_DATA}/args/containerd-template.toml", (PROGRAMS / "microk8s-template.toml").read_text())
    for folder in ("snap/microk8s", "var/snap/microk8s"):
        (host.root / folder / "current").symlink_to("8511")
    return "/snap/microk8s/8511/run-containerd"


def _canonical(host):
    _put_containerd(host, "/snap/k8s/current/bin/containerd")
    config = (host.root / "etc/containerd/config.toml").read_text()
    _put(host, "/etc/containerd/config.toml", f'imports = ["/etc/containerd/conf.d/*.toml"]\n{config}')
    return "/snap/k8s/current/bin/containerd --config=/etc/containerd/config.toml"


def _crio(host):
    _put_program(host, PROGRAMS / "crio", "/usr/bin/crio")
    _put(host, "/etc/crio/crio.conf.d/10-crio.conf", (PROGRAMS / "crio.conf").read_text())
    # Its packages bring their own, which is on no PATH.
    (host.root / "usr/libexec/crio").mkdir(parents=True)
    (host.root / "usr/sbin/runc").rename(host.root / "usr/libexec/crio/runc")
    for other in ("usr/bin/runc", "usr/bin/crun"):
        (host.root / other).unlink(missing_ok=True)
    return "/usr/bin/crio"


def _switch(host, unit, *, on):
    link = host.root / f"etc/systemd/system/multi-user.target.wants/{unit}.service"
    link.unlink(missing_ok=True)
    if on:
        link.symlink_to(f"/usr/lib/systemd/system/{unit}.service")


def _add_docker(host):
    _put(host, "/etc/containerd/config.toml", 'disabled_plugins = ["cri"]\n')
    settings = {
        "storage-driver": "vfs",
        "iptables": False,
        "bridge": "none",
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
    }
    _put(host, "/etc/docker/daemon.json", json.dumps(settings, indent=2) + "\n")


def install(host, add_unit):
    name = host.distribution
    has_docker = name == "docker" or host.docker
    shutil.copy(PROGRAMS / "labconfig.py", host.root / "usr/lib/python3/dist-packages")
    (host.root / "etc/systemd/system/sockets.target.wants/docker.socket").unlink(missing_ok=True)
    _switch(host, "docker", on=has_docker)
    _switch(host, "containerd", on=has_docker or not name)
    if has_docker:
        _add_docker(host)
    set_up = {"k3s": _ranchers, "rke2": _ranchers, "k0s": _k0s, "microk8s": _microk8s}
    others = {"canonical": ("snap.k8s.containerd", _canonical), "crio": ("crio", _crio)}
    if name in set_up:
        add_unit(host, layout(host).unit, set_up[name](host), SUPERVISOR)
    elif name in others:
        add_unit(host, others[name][0], others[name][1](host), f"{SUPERVISOR}\nExecReload=/bin/kill -HUP $MAINPID")
