"""The PCI ids that Node Feature Discovery has recorded. They tell a node's GPUs before it has a driver."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._kube import objects
from .._kube.failures import unless_forbidden
from .._kube.objects import Object

if TYPE_CHECKING:
    from .._kube.api import Api

FAMILY_LABEL = "nvidia.com/gpu.family"  # GPU Feature Discovery's, so only after a driver has loaded
_NODE_FEATURES = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeatures"
_NODE_NAME = "nfd.node.kubernetes.io/node-name"
_NODES_PER_REQUEST = 50  # their names go into the URL
_LONGEST_LABEL_VALUE = 63


def _gpus(feature: Object) -> list[str]:
    devices = objects.field(feature, "spec", "features", "instances", "pci.device", "elements", default=[])
    attributes = [device["attributes"] for device in devices]
    return [
        attribute["device"]
        for attribute in attributes
        if attribute["vendor"] == "10de" and attribute["class"].startswith("03")
    ]


def gpu_device_ids(api: Api, nodes: list[str]) -> dict[str, list[str]]:
    """By node. The records are large, so ask only for GPU nodes that aren't in service."""
    names = [name for name in nodes if len(name) <= _LONGEST_LABEL_VALUE]
    by_node: dict[str, list[str]] = {}
    for first in range(0, len(names), _NODES_PER_REQUEST):
        selector = f"{_NODE_NAME} in ({','.join(names[first : first + _NODES_PER_REQUEST])})"
        with unless_forbidden():  # the Nodes' labels then tell what they can
            for feature in api.list(_NODE_FEATURES, label_selector=selector):
                by_node.setdefault(objects.labels(feature)[_NODE_NAME], []).extend(_gpus(feature))
    return by_node
