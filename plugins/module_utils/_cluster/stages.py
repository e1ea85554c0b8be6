"""How far each node has come on the way to offering a GPU. The operands start in order, so the first gap is the cause."""

from __future__ import annotations

from dataclasses import dataclass

from . import objects
from .objects import Object
from .snapshot import Cluster

PCI_LABELS = tuple(f"feature.node.kubernetes.io/pci-{each}10de.present" for each in ("", "0300_", "0302_"))

# Stage: the label of its DaemonSets. Their names vary with the kernel and the OS.
_OPERANDS = {
    "driver": ("app.kubernetes.io/component", "nvidia-driver"),
    "toolkit": ("app", "nvidia-container-toolkit-daemonset"),
    "validator": ("app", "nvidia-operator-validator"),
    "device-plugin": ("app", "nvidia-device-plugin-daemonset"),
}


@dataclass(frozen=True)
class Progress:
    node: str
    stage: str  # node, operator, labels, driver, toolkit, validator, device-plugin, resources, or ready
    daemonset: Object | None = None
    pod: Object | None = None


def has_pci_label(node: Object) -> bool:
    return any(objects.labels(node).get(label) == "true" for label in PCI_LABELS)


def gpu_nodes(cluster: Cluster) -> list[str]:
    return [objects.name(node) for node in cluster.nodes if has_pci_label(node) or objects.gpu_resources(node)]


def _gap(cluster: Cluster, node: Object, stage: str, *, required: bool) -> Progress | None:
    label, value = _OPERANDS[stage]
    existing = [each for each in cluster.daemonsets if objects.labels(each).get(label) == value]
    selecting = [each for each in existing if not objects.unmet_selectors(each, node)]
    if not selecting:
        return Progress(objects.name(node), stage, next(iter(existing), None)) if required else None
    pod = cluster.pods_of(selecting[0]).get(objects.name(node))
    # A driver pod of an old revision still serves: it is replaced only when its node is upgraded.
    if pod and objects.is_ready(pod) and (stage == "driver" or objects.is_current(pod, selecting[0])):
        return None
    return Progress(objects.name(node), stage, selecting[0], pod)


def progress(cluster: Cluster, name: str) -> Progress:
    node = cluster.nodes_by_name.get(name)
    if not node or not objects.is_ready(node):
        return Progress(name, "node")
    if not cluster.policy:
        return Progress(name, "operator")
    if not has_pci_label(node):
        return Progress(name, "labels")
    validator = _gap(cluster, node, "validator", required=True)
    # The validator's last check waits for the device plugin, which waits for the validator's earlier ones.
    last_check = objects.field(validator and validator.pod and objects.blocking_container(validator.pod), "name")
    gaps = (
        _gap(cluster, node, "driver", required=False),
        _gap(cluster, node, "toolkit", required=False),
        None if last_check == "plugin-validation" else validator,
        _gap(cluster, node, "device-plugin", required=cluster.enabled("devicePlugin")),
        None if objects.gpu_resources(node) else Progress(name, "resources"),
        validator,
    )
    return next(filter(None, gaps), Progress(name, "ready"))
