"""How far each node has come on the way to offering a GPU. The operands start in order, so the first gap is the cause."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._kube import node_kinds, objects
from .._kube.objects import Object
from .._nvidia.labels import DEPLOY, PCI_LABELS, show_a_gpu
from . import suppliers
from .resources import is_gpu_name
from .slim import GPUS_ANNOTATION
from .snapshot import Cluster

STAGES = ("node", "operator", "labels", "driver", "toolkit", "validator", "device-plugin", "resources", "ready")
MIG_LAYOUT, MIG_STATE = "nvidia.com/mig.config", "nvidia.com/mig.config.state"
UPGRADE_STATE = "nvidia.com/gpu-driver-upgrade-state"

# Stage: the label of its DaemonSets, whose names vary with the kernel and the OS.
_OPERANDS = {
    "driver": ("app.kubernetes.io/component", "nvidia-driver"),
    "toolkit": ("app", "nvidia-container-toolkit-daemonset"),
    "validator": ("app", "nvidia-operator-validator"),
    "device-plugin": ("app", "nvidia-device-plugin-daemonset"),
    "dra-validator": ("app", "nvidia-dra-validator"),
    "mps": ("app", "nvidia-device-plugin-mps-control-daemon"),
}
_VM_WORKLOADS = ("vm-passthrough", "vm-vgpu")


@dataclass(frozen=True)
class Progress:
    node: str
    stage: str
    daemonset: Object | None = None
    pod: Object | None = None


def has_pci_label(node: Object) -> bool:
    return any(objects.labels(node).get(label) == "true" for label in PCI_LABELS)


def deploy_label(node: Object, operand: str) -> str | None:
    return objects.labels(node).get(DEPLOY + operand)


def is_for_containers(labels: Mapping[str, str], sandbox_workloads: Object | None) -> bool:
    """As the operator decides it: a label that is missing or unknown means the ClusterPolicy's default."""
    if not sandbox_workloads or not sandbox_workloads.get("enabled"):
        return True
    workload = labels.get("nvidia.com/gpu.workload.config")
    is_known = workload in ("container", *_VM_WORKLOADS)
    return (workload if is_known else sandbox_workloads.get("defaultWorkload")) not in _VM_WORKLOADS


def is_left_alone(cluster: Cluster, node: Object) -> bool:
    """Taken from the operator, or given to virtual machines, on purpose."""
    sandbox_workloads = objects.field(cluster.policy, "spec", "sandboxWorkloads")
    return deploy_label(node, "operands") == "false" or not is_for_containers(objects.labels(node), sandbox_workloads)


def _shows_a_gpu(cluster: Cluster, node: Object) -> bool:
    """An operator goes by Node Feature Discovery alone. Any other sign counts where that may be all there is."""
    if cluster.operators_resource:
        return has_pci_label(node) or (cluster.may_have_no_gpu_nodes and show_a_gpu(objects.labels(node)))
    if not (daemonsets := [*cluster.device_plugins, *cluster.dra_drivers]):
        return has_pci_label(node)
    # The kubelet never drops a resource's name, so it outlasts a plugin that has died.
    has_name = any(map(is_gpu_name, objects.field(node, "status", "capacity", default={})))
    has_had_one = GPUS_ANNOTATION in objects.annotations_of(node) or (
        has_name and any(suppliers.selects(daemonset, node) for daemonset in daemonsets)
    )
    return has_had_one or bool(cluster.capacity(node)) or show_a_gpu(objects.labels(node))


def gpu_nodes(cluster: Cluster) -> list[str]:
    return [
        objects.name(node)
        for node in cluster.nodes
        if not node_kinds.is_unsupported(objects.labels(node))
        and ((_shows_a_gpu(cluster, node) and not is_left_alone(cluster, node)) or cluster.offered(node))
    ]


def daemonsets_of(cluster: Cluster, stage: str) -> list[Object]:
    label, value = _OPERANDS[stage]
    return [daemonset for daemonset in cluster.daemonsets if objects.labels(daemonset).get(label) == value]


def _serving(cluster: Cluster, node: Object, daemonsets: list[Object]) -> tuple[Object | None, Object | None]:
    daemonset = next((daemonset for daemonset in daemonsets if not objects.unmet_selectors(daemonset, node)), None)
    return daemonset, cluster.pods_of(daemonset).get(objects.name(node)) if daemonset else None


def serving(cluster: Cluster, node: Object, stage: str) -> tuple[Object | None, Object | None]:
    """The operator's DaemonSet for that stage that selects the node, and its pod there."""
    return _serving(cluster, node, daemonsets_of(cluster, stage))


def gap(cluster: Cluster, node: Object, stage: str, daemonsets: list[Object], *, required: bool) -> Progress | None:
    """None if the one of them that selects the node has a ready, current pod there."""
    daemonset, pod = _serving(cluster, node, daemonsets)
    if not daemonset:
        return Progress(objects.name(node), stage, next(iter(daemonsets), None)) if required else None
    # With every node tainted, a pod that still runs is on borrowed time.
    if objects.untolerated_taints(daemonset, node) and not objects.field(daemonset, "status", "desiredNumberScheduled"):
        return Progress(objects.name(node), stage, daemonset)
    # A driver pod of an old revision still serves: it is replaced only when its node is upgraded.
    if pod and objects.is_ready(pod) and (stage == "driver" or objects.is_current(pod, daemonset)):
        return None
    return Progress(objects.name(node), stage, daemonset, pod)
