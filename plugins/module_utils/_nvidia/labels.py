"""The labels of a Node that show a GPU, or that steer NVIDIA's pods."""

from __future__ import annotations

import re
from collections.abc import Mapping

PCI_LABELS = tuple(f"feature.node.kubernetes.io/pci-{prefix}10de.present" for prefix in ("", "0300_", "0302_"))
OS_LABELS = tuple(f"feature.node.kubernetes.io/system-os_release.{name}" for name in ("ID", "VERSION_ID"))
PRESENT = "nvidia.com/gpu.present"
DEPLOY = "nvidia.com/gpu.deploy."
DRIVER, TOOLKIT, OPERANDS, DRA_DRIVER = (
    DEPLOY + name for name in ("driver", "container-toolkit", "operands", "dra-driver")
)
SHARING_LABEL = "nvidia.com/device-plugin.config"

GKE_ACCELERATOR = "cloud.google.com/gke-accelerator"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_CLOUDS_LABELS = (GKE_ACCELERATOR, "kubernetes.azure.com/accelerator", "karpenter.k8s.aws/instance-gpu-manufacturer")
_AWS_WITH_NVIDIA = re.compile(r"(?!g4ad)(p|gr?)[0-9][\w-]*\.\w*(large|metal)")


def show_a_gpu(labels: Mapping[str, str]) -> bool:
    """Before Node Feature Discovery has run, only a cloud's labels tell."""
    by_label = any(labels.get(name) == "true" for name in (*PCI_LABELS, PRESENT))
    by_cloud = any(labels.get(name, "").startswith("nvidia") for name in _CLOUDS_LABELS)
    return by_label or by_cloud or bool(_AWS_WITH_NVIDIA.match(labels.get(INSTANCE_TYPE, "")))


def is_examined(labels: Mapping[str, str]) -> bool:
    """By Node Feature Discovery."""
    return any(name.startswith("feature.node.kubernetes.io/") for name in labels)
