"""One record for each way in which a host runs containers.

The host's configuration and the operator's toolkit.env are both made from it, so they can't disagree.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Engine = Literal["containerd", "crio", "docker", "podman"]
# edit: the config itself. template, drop-in: `own_file`. discovery: nothing, it finds the toolkit when it starts.
Method = Literal["edit", "template", "drop-in", "discovery", "cdi"]


@dataclass(frozen=True)
class Distribution:
    """Paths are the defaults, and may name `{data}`. A running daemon's own arguments win over them."""

    name: str
    title: str
    units: tuple[str, ...]  # one of these is active where it is in use, and is the one to restart
    engine: Engine = "containerd"
    method: Method = "edit"
    server_unit: str | None = None  # of those, the control plane's
    has_own_kubelet: bool = False
    supervises_engine: bool = False  # containerd is a child of the unit's process
    data_dir: str = ""
    executable: str = "containerd"
    socket: str = "/run/containerd/containerd.sock"
    state: str = ""  # where containerd's config doesn't tell it
    config: str = "/etc/containerd/config.toml"
    own_file: str = ""  # from the config's folder
    log_file: str = ""  # where containerd doesn't log to the journal
    admin_kubeconfig: str = "/etc/kubernetes/admin.conf"
    worker_sign: str = ""  # where workers have that file too, with credentials that no longer count
    kubelet_files: tuple[str, ...] = ("/etc/kubernetes/kubelet.conf",)  # these name the API server
    kubelet_dir: str = "/var/lib/kubelet"  # where DRA drivers register
    kubelet_version: str = ""  # a pattern that tells its Nodes
    node_label: str = ""  # or a label that does
    # For the operator's toolkit, where the defaults won't do. Values may name `{socket}`, `{config}` and `{own_file}`.
    toolkit_env: Mapping[str, str] = field(default_factory=dict)
    toolkit_env_from_25_10: Mapping[str, str] = field(default_factory=dict)  # over that, once it writes a drop-in


def _ranchers(name: str, title: str, server_unit: str, executable: str) -> Distribution:
    return Distribution(
        name,
        title,
        (server_unit, f"{name}-agent"),
        method="discovery",
        server_unit=server_unit,
        has_own_kubelet=True,
        supervises_engine=True,
        data_dir=f"/var/lib/rancher/{name}",
        executable=executable,
        socket="/run/k3s/containerd/containerd.sock",
        config="{data}/agent/etc/containerd/config.toml",
        log_file="{data}/agent/containerd/containerd.log",
        admin_kubeconfig=f"/etc/rancher/{name}/{name}.yaml",
        kubelet_files=(f"{{data}}/agent/etc/{name}-agent-load-balancer.json", "{data}/agent/kubelet.kubeconfig"),
        kubelet_version=rf"\+{name}",
        toolkit_env={"CONTAINERD_SOCKET": "{socket}"},
    )


PLAIN = Distribution("containerd", "containerd", ("containerd",))
K3S = _ranchers("k3s", "K3s", "k3s", "{data}/data/current/bin/containerd")
RKE2 = _ranchers("rke2", "RKE2", "rke2-server", "{data}/bin/containerd")
MICROK8S = Distribution(
    "microk8s",
    "MicroK8s",
    ("snap.microk8s.daemon-containerd",),
    method="template",
    has_own_kubelet=True,
    data_dir="/var/snap/microk8s/current",
    executable="/snap/microk8s/current/bin/containerd",
    socket="/var/snap/microk8s/common/run/containerd.sock",
    state="/var/snap/microk8s/common/run/containerd",
    config="{data}/args/containerd.toml",
    own_file="containerd-template.toml",
    admin_kubeconfig="{data}/credentials/client.config",
    worker_sign="{data}/var/lock/clustered.lock",
    kubelet_files=("{data}/credentials/kubelet.config",),
    kubelet_dir="/var/snap/microk8s/common/var/lib/kubelet",
    node_label="microk8s.io/cluster",
    toolkit_env={"CONTAINERD_SOCKET": "{socket}", "CONTAINERD_CONFIG": "{own_file}"},
    toolkit_env_from_25_10={"RUNTIME_CONFIG_SOURCE": "file={config}"},
)
K0S = Distribution(
    "k0s",
    "k0s",
    ("k0scontroller", "k0sworker"),
    method="drop-in",
    server_unit="k0scontroller",
    has_own_kubelet=True,
    supervises_engine=True,
    data_dir="/var/lib/k0s",
    executable="{data}/bin/containerd",
    socket="/run/k0s/containerd.sock",
    state="/run/k0s/containerd",
    config="/etc/k0s/containerd.toml",
    own_file="containerd.d/nvidia.toml",
    admin_kubeconfig="{data}/pki/admin.conf",
    kubelet_files=("{data}/kubelet.conf",),
    kubelet_dir="{data}/kubelet",
    kubelet_version=r"\+k0s",
    toolkit_env={"CONTAINERD_SOCKET": "{socket}", "CONTAINERD_CONFIG": "{own_file}"},
    toolkit_env_from_25_10={
        "CONTAINERD_CONFIG": "/run/k0s/containerd-cri.toml",
        "RUNTIME_DROP_IN_CONFIG": "{own_file}",
    },
)
CANONICAL = Distribution(
    "canonical",
    "Canonical Kubernetes",
    ("snap.k8s.containerd",),
    method="drop-in",
    has_own_kubelet=True,
    executable="/snap/k8s/current/bin/containerd",
    own_file="conf.d/nvidia.toml",
    node_label="k8sd.io/role",
)
EKS = replace(PLAIN, name="eks", title="EKS", kubelet_files=("/var/lib/kubelet/kubeconfig",), kubelet_version="-eks-")
CRIO = Distribution(
    "crio",
    "CRI-O",
    ("crio",),
    engine="crio",
    method="drop-in",
    executable="crio",
    socket="/var/run/crio/crio.sock",
    config="/etc/crio/crio.conf",
    own_file="crio.conf.d/99-nvidia.gpuready.conf",  # after the 99-nvidia.conf of NVIDIA's tools
)
DOCKER = Distribution(
    "docker",
    "Docker",
    ("docker",),
    engine="docker",
    executable="dockerd",
    socket="/var/run/docker.sock",
    state="/run/containerd",
    config="/etc/docker/daemon.json",
)
PODMAN = Distribution("podman", "Podman", (), engine="podman", method="cdi", executable="podman", socket="", config="")

DISTRIBUTIONS = {
    distribution.name: distribution
    for distribution in (K3S, RKE2, MICROK8S, K0S, CANONICAL, EKS, PLAIN, CRIO, DOCKER, PODMAN)
}


@dataclass(frozen=True)
class Immutable:
    """A system that is configured through its own image or API, and never by changing its files."""

    name: str  # the ID of its os-release
    os_image: str  # how a Node's osImage starts
    remedy: str


IMMUTABLES = {
    system.name: system
    for system in (
        Immutable("talos", "Talos", "Add NVIDIA's system extensions to the node's image."),
        Immutable("bottlerocket", "Bottlerocket", "Use Bottlerocket's NVIDIA variant."),
        Immutable("cos", "Container-Optimized OS", "Let GKE's installer supply the driver."),
        Immutable("rhcos", "Red Hat Enterprise Linux CoreOS", "Install the certified GPU Operator through OLM."),
    )
}


def of_node(info: Mapping[str, str], labels: Mapping[str, str]) -> str | None:
    """From a Node's nodeInfo and labels. Not from the runtime's version, which says k3s on RKE2 too."""
    for distribution in DISTRIBUTIONS.values():
        by_version = distribution.kubelet_version and re.search(
            distribution.kubelet_version, info.get("kubeletVersion", "")
        )
        if by_version or distribution.node_label in labels:
            return distribution.name
    return engine_of_node(info.get("containerRuntimeVersion", ""))


def engine_of_node(runtime: str) -> str | None:
    engine = runtime.partition("://")[0].replace("-", "")
    return engine if engine in DISTRIBUTIONS else None


def immutable_of_node(info: Mapping[str, str]) -> str | None:
    return next(
        (system.name for system in IMMUTABLES.values() if info.get("osImage", "").startswith(system.os_image)), None
    )
