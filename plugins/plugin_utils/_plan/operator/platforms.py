"""Nodes whose image brings the driver, and what the operator must be told of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._cluster.summary import Node
from ....module_utils._host.runtime.model import HANDLER
from ....module_utils._kube.node_kinds import is_unsupported
from ....module_utils._nvidia.distributions import EKS
from ....module_utils._nvidia.labels import INSTANCE_TYPE, is_examined, show_a_gpu
from ..._data import at

_AWS_WITHOUT_GPU = re.compile(r"[cimrt][0-9][\w-]*\.")  # any other family may be a new one with GPUs
_AZURE_WITH_GPU = "standard_n"  # whether or not the Node has the accelerator's label
_AKS_CLUSTER, _AKS_HANDLER = "kubernetes.azure.com/cluster", "nvidia-container-runtime"
_GKE_DRIVER_VERSION = "cloud.google.com/gke-gpu-driver-version"
_GKE_FOLDER = "/home/kubernetes/bin/nvidia"
_GKE_VALUES = {
    "toolkit.installDir": _GKE_FOLDER,
    "hostPaths.driverInstallDir": _GKE_FOLDER,
    "toolkit.env": [{"name": "RUNTIME_CONFIG_SOURCE", "value": "file"}],
}


def is_gke(node: Node) -> bool:
    return "-gke." in node["kubelet_version"]


def _is_aks(node: Node) -> bool:
    return _AKS_CLUSTER in node["labels"]


def _runs(os_image: str) -> Callable[[Node], bool]:
    return lambda node: node["os_image"].startswith(os_image)


@dataclass(frozen=True)
class Platform:
    name: str  # as a release stores it
    title: str
    matches: Callable[[Node], bool]
    has_toolkit: bool
    values: Mapping[str, Any] = field(default_factory=dict)  # by dotted path
    needs_cdi: bool = False
    oldest_operator: tuple[int, ...] = ()
    handler: str = HANDLER  # of its own toolkit
    shows_driver: Callable[[Node], bool] = lambda _node: True  # where a pool can be made without one


PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform(
            "talos",
            "Talos",
            _runs("Talos"),
            has_toolkit=False,
            values={
                "toolkit.installDir": "/var/lib/nvidia",
                "hostPaths.driverInstallDir": "/usr/local",
                "cdi.nriPluginEnabled": True,
            },
            needs_cdi=True,
            oldest_operator=(26, 7),  # before it, the toolkit's pod mounts containerd's read-only folders
        ),
        Platform(
            "cos",
            "Container-Optimized OS",
            _runs("Container-Optimized OS"),
            has_toolkit=False,
            values=_GKE_VALUES,
            needs_cdi=True,
        ),
        Platform(
            "gke-ubuntu",
            "GKE's Ubuntu with Google's driver",
            lambda node: is_gke(node) and node["os_image"].startswith("Ubuntu"),
            has_toolkit=False,
            values=_GKE_VALUES,
            needs_cdi=True,
            shows_driver=lambda node: node["labels"].get(_GKE_DRIVER_VERSION) in ("default", "latest"),
        ),
        Platform(
            "aks",
            "AKS's GPU image",
            _is_aks,
            has_toolkit=True,
            handler=_AKS_HANDLER,
            shows_driver=lambda node: _AKS_HANDLER in at(node, "runtime_handlers", default=[]),
        ),
        Platform(
            "bottlerocket",
            "Bottlerocket",
            _runs("Bottlerocket"),
            has_toolkit=True,
            values={"devicePlugin.enabled": False},
        ),
        Platform("amazon", "Amazon Linux", _runs("Amazon Linux"), has_toolkit=True),
    )
}


def of(node: Node, *, has_driver: bool = False) -> Platform | None:
    """`has_driver` is the user's word, for the platforms whose Nodes don't always show it."""
    matching = (platform for platform in PLATFORMS.values() if platform.matches(node))
    return next(
        (platform for platform in matching if has_driver or node["resources"] or platform.shows_driver(node)), None
    )


def shows_a_gpu(node: Node) -> bool:
    """One that the operator can serve."""
    return (node["has_gpu"] or show_a_gpu(node["labels"])) and not is_unsupported(node["labels"])


def shows_no_gpu(node: Node) -> bool:
    """NFD or its cloud would have said so. A node that neither has seen may still have one."""
    is_aws = node["distribution"] == EKS.name or node["os_image"].startswith(("Amazon Linux", "Bottlerocket"))
    is_plain_ec2 = is_aws and _AWS_WITHOUT_GPU.match(node["labels"].get(INSTANCE_TYPE, ""))
    is_plain_aks = _is_aks(node) and not node["labels"].get(INSTANCE_TYPE, "").lower().startswith(_AZURE_WITH_GPU)
    is_told = (
        is_examined(node["labels"]) or is_gke(node) or is_plain_aks or is_plain_ec2 or is_unsupported(node["labels"])
    )
    return bool(is_told) and not shows_a_gpu(node)
