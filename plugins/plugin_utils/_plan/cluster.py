"""The cluster's plan: what to create, what to wait for, and which nodes to prove."""

from __future__ import annotations

from typing import Any

from ...module_utils._cluster.objects import field
from ...module_utils._cluster.summary import Summary
from .model import ClusterPlan, Owners
from .operator import OperatorPlan
from .settings import Settings

_RUNTIME_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "nvidia"},
    "handler": "nvidia",
}


def names(nodes: list[str], most: int = 5) -> str:
    return ", ".join(nodes[:most]) + (f" and {len(nodes) - most} more" if len(nodes) > most else "")


def _runtime_class(cluster: Summary, owners: Owners) -> dict[str, dict[str, Any]]:
    """Only a missing one: K3s, RKE2 and the operator each restore their own."""
    is_needed = owners.toolkit == "host" and "nvidia" not in cluster["runtime_classes"]
    return {"create RuntimeClass nvidia": _RUNTIME_CLASS} if is_needed and not cluster["operator"] else {}


def _prerequisites(cluster: Summary, operator: OperatorPlan) -> dict[str, dict[str, Any]]:
    """Each missing object, by the step that creates it."""
    missing: dict[str, dict[str, Any]] = {}
    if not cluster["operator"]:
        metadata = {"name": operator.namespace, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}
        step = f"let namespace {operator.namespace} run privileged pods"
        missing[step] = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    return {**missing, **_runtime_class(cluster, operator.owners)}


def without_operator(cluster: Summary, owners: Owners, lead: str) -> ClusterPlan:
    """For the role nvidia_runtime alone."""
    create = _runtime_class(cluster, owners)
    return {
        "lead": lead,
        "steps": list(create),
        "namespace": "",
        "create": list(create.values()),
        "helm": None,
        "nfd_release": None,
        "wait_for": [],
        "prove": {},
        "timeout": 0,
        "test_image": None,
    }


def plan(
    cluster: Summary, operator: OperatorPlan, settings: Settings, fingerprints: dict[str, str], lead: str
) -> ClusterPlan:
    """`fingerprints` has each node that is to offer GPUs. That of a host which is about to change is empty."""
    create = _prerequisites(cluster, operator)
    steps = [*create, *([operator.helm_step()] if operator.runs_helm else [])]
    nodes = [node for node in cluster["nodes"] if node["name"] in fingerprints]
    settled = {
        node["name"] for node in nodes if node["stage"] == "ready" and node["proof"] == fingerprints[node["name"]]
    }
    unproven = [name for name in fingerprints if steps or name not in settled]
    prove = {"auto": unproven, "always": list(fingerprints), "never": []}[settings["gpu_operator_test"]]
    wait_for = list(fingerprints) if unproven else []
    if wait_for:
        steps.append(f"wait for GPUs on {names(wait_for)}")
    if prove:
        steps.append(f"run a test pod on {names(prove)}")
    awaits_nfd = (
        operator.is_ours and field(operator.values, "nfd", "enabled") and not all(node["has_gpu"] for node in nodes)
    )
    return {
        "lead": lead,
        "steps": steps,
        "namespace": operator.namespace,
        "create": list(create.values()),
        "helm": operator.helm_arguments() if operator.runs_helm else None,
        "nfd_release": operator.release_name if awaits_nfd else None,
        "wait_for": wait_for,
        "prove": {name: fingerprints[name] for name in prove},
        "timeout": settings["gpu_operator_timeout"],
        "test_image": settings["gpu_operator_test_image"],
    }
