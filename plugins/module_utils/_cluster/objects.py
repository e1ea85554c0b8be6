"""Plain questions about Kubernetes objects."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

Object = dict[str, Any]

# The DaemonSet controller adds tolerations for these to every pod.
_TOLERATED_BY_DAEMONSETS = "node.kubernetes.io/"


def field(found: Any, *path: str, default: Any = None) -> Any:
    for key in path:
        found = found.get(key) if isinstance(found, dict) else None
    return default if found is None else found


def name(found: Object) -> str:
    return str(found["metadata"]["name"])


def labels(found: Object) -> dict[str, str]:
    return found["metadata"].get("labels") or {}


def annotations_of(found: Object) -> dict[str, str]:
    return found["metadata"].get("annotations") or {}


def condition(found: Object, kind: str) -> dict[str, str]:
    return next((each for each in field(found, "status", "conditions", default=[]) if each["type"] == kind), {})


def is_ready(found: Object) -> bool:
    return condition(found, "Ready").get("status") == "True" and not found["metadata"].get("deletionTimestamp")


def node_of(pod: Object) -> str | None:
    """Until it is scheduled, a DaemonSet's pod names its node only in its affinity."""
    required = field(pod, "spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = field(required, "nodeSelectorTerms", default=[])
    named = [value for term in terms for match in term.get("matchFields", []) for value in match["values"]]
    return pod["spec"].get("nodeName") or next(iter(named), None)


def pods_by_node(daemonset: Object, pods: Iterable[Object]) -> dict[str, Object]:
    """The DaemonSet's newest pod on each node."""
    uid = daemonset["metadata"]["uid"]
    owned = [pod for pod in pods if any(owner["uid"] == uid for owner in pod["metadata"].get("ownerReferences", []))]
    return {node_of(pod) or "": pod for pod in sorted(owned, key=lambda pod: pod["metadata"]["creationTimestamp"])}


def is_current(pod: Object, daemonset: Object) -> bool:
    status = daemonset.get("status", {})
    if status.get("observedGeneration", 0) < daemonset["metadata"]["generation"]:
        return False
    # After a rollback a current pod has an old generation, so the controller's count is asked first.
    if status.get("updatedNumberScheduled", 0) >= status.get("currentNumberScheduled", 0):
        return True
    return labels(pod).get("pod-template-generation") == annotations_of(daemonset).get(
        "deprecated.daemonset.template.generation"
    )


def unmet_selectors(daemonset: Object, node: Object) -> list[str]:
    wanted = field(daemonset, "spec", "template", "spec", "nodeSelector", default={})
    return [f"{key}={value}" for key, value in wanted.items() if labels(node).get(key) != value]


def _tolerates(toleration: dict[str, str], taint: dict[str, str]) -> bool:
    return (
        (toleration.get("effect") or taint["effect"]) == taint["effect"]
        and (toleration.get("key") or taint["key"]) == taint["key"]
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def untolerated_taints(daemonset: Object, node: Object) -> list[str]:
    tolerations = field(daemonset, "spec", "template", "spec", "tolerations", default=[])
    return [
        f"{taint['key']}={taint.get('value', '')}:{taint['effect']}"
        for taint in field(node, "spec", "taints", default=[])
        if taint["effect"] != "PreferNoSchedule"
        and not taint["key"].startswith(_TOLERATED_BY_DAEMONSETS)
        and not any(_tolerates(each, taint) for each in tolerations)
    ]


def blocking_container(pod: Object) -> Object | None:
    """The status of the first container that the pod waits for."""
    status = pod.get("status", {})
    starting = [
        each
        for each in status.get("initContainerStatuses", [])
        if not each.get("ready") and field(each, "state", "terminated", "exitCode") != 0
    ]
    return next(iter(starting or [each for each in status.get("containerStatuses", []) if not each.get("ready")]), None)


def gpu_resources(node: Object) -> dict[str, int]:
    """What the node offers under the names of whole, shared and MIG GPUs."""
    allocatable = field(node, "status", "allocatable", default={})
    # A thousand replicas of a shared GPU are written 1k.
    offered = {key: str(count).replace("k", "000") for key, count in sorted(allocatable.items())}
    gpus = {key: count for key, count in offered.items() if key.startswith(("nvidia.com/gpu", "nvidia.com/mig-"))}
    return {key: int(count) for key, count in gpus.items() if count.isdigit() and int(count)}
