"""Nodes whose image brings the driver, and what the operator must be told of them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._cluster.stages import PCI_LABELS
from ....module_utils._cluster.summary import Node

GKE_ACCELERATOR = "cloud.google.com/gke-accelerator"
_CLOUDS_LABELS = (GKE_ACCELERATOR, "kubernetes.azure.com/accelerator", "karpenter.k8s.aws/instance-gpu-manufacturer")
_INSTANCE_TYPE, _AWS_WITH_NVIDIA = (
    "node.kubernetes.io/instance-type",
    re.compile(r"(?!g4ad)(p|gr?)[0-9][\w-]*\.\w*(large|metal)"),
)
_GKE_FOLDER = "/home/kubernetes/bin/nvidia"


@dataclass(frozen=True)
class Platform:
    name: str
    os_image: str  # how a Node's osImage starts
    has_toolkit: bool
    values: Mapping[str, Any] = field(default_factory=dict)  # by dotted path
    needs_cdi: bool = False
    oldest_operator: tuple[int, ...] = ()


PLATFORMS = {
    each.name: each
    for each in (
        Platform(
            "talos",
            "Talos",
            has_toolkit=False,
            values={
                "toolkit.installDir": "/var/lib/nvidia",
                "hostPaths.driverInstallDir": "/usr/local",
                "cdi.nriPluginEnabled": True,
            },
            needs_cdi=True,
            oldest_operator=(26, 3, 1),
        ),
        Platform(
            "cos",
            "Container-Optimized OS",
            has_toolkit=False,
            values={
                "toolkit.installDir": _GKE_FOLDER,
                "hostPaths.driverInstallDir": _GKE_FOLDER,
                "toolkit.env": [{"name": "RUNTIME_CONFIG_SOURCE", "value": "file"}],
            },
            needs_cdi=True,
        ),
        Platform("bottlerocket", "Bottlerocket", has_toolkit=True, values={"devicePlugin.enabled": False}),
        Platform("amazon", "Amazon Linux", has_toolkit=True),
    )
}


def of(node: Node) -> Platform | None:
    return next((each for each in PLATFORMS.values() if node["os_image"].startswith(each.os_image)), None)


def is_gke(node: Node) -> bool:
    return "-gke." in node["kubelet_version"]


def shows_a_gpu(node: Node) -> bool:
    """Before NFD has run, only a cloud's labels tell."""
    labels = node["labels"]
    by_label = any(labels.get(name) == "true" for name in (*PCI_LABELS, "nvidia.com/gpu.present"))
    by_cloud = any(labels.get(name, "").startswith("nvidia") for name in _CLOUDS_LABELS)
    return node["has_gpu"] or by_label or by_cloud or bool(_AWS_WITH_NVIDIA.match(labels.get(_INSTANCE_TYPE, "")))
