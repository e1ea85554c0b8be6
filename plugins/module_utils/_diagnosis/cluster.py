"""Why a node offers no GPU: one finding, about the earliest stage that it hasn't passed."""

from __future__ import annotations

from .._cluster import objects
from .._cluster.objects import Object
from .._cluster.snapshot import Cluster
from .._cluster.stages import PCI_LABELS, Progress
from . import pods
from .finding import Finding, error, merged


def _policy_status(cluster: Cluster) -> list[str]:
    conditions = objects.field(cluster.policy, "status", "conditions", default=[])
    said = [f"{each['reason']} {each.get('message', '')}" for each in conditions if each["status"] == "True"]
    return [f"ClusterPolicy says {objects.field(cluster.policy, 'status', 'state', default='nothing yet')}", *said]


def stuck_operator(cluster: Cluster) -> Object | None:
    own = [pod for pod in cluster.pods if objects.labels(pod).get("app") == "gpu-operator"]
    return None if any(map(objects.is_ready, own)) else next(iter(own), None)


def _no_operator(subject: str) -> Finding:
    cause = "The cluster has no ClusterPolicy, so no GPU Operator is at work."
    return error("operator-absent", subject, cause=cause, remedy="Run gpuready.nvidia.site.")


def _no_labels(cluster: Cluster, subject: str) -> Finding:
    return error(
        "nfd-labels-missing",
        subject,
        cause="Node Feature Discovery hasn't marked a GPU, so the operator deploys nothing, whatever its status says.",
        remedy=f"Check that its master and workers run, and that they write the label {PCI_LABELS[0]}.",
        evidence=_policy_status(cluster),
    )


def _explain(cluster: Cluster, at: Progress) -> Finding:
    if at.stage == "node":
        return pods.node_down(cluster, at.node)
    if at.stage == "operator":
        return _no_operator(at.node)
    if at.stage == "labels":
        return _no_labels(cluster, at.node)
    if at.stage == "resources":
        cause = "The device plugin runs, but the node offers no GPU."
        remedy = "Read the device plugin's log on the node: it names the GPUs that it found unhealthy."
        return error("gpu-not-advertised", at.node, cause=cause, remedy=remedy)
    if at.pod is None and (operator := stuck_operator(cluster)):
        return pods.not_running(cluster, operator, "The GPU Operator's own pod")
    if at.daemonset:
        return pods.not_served(cluster, at.daemonset, cluster.nodes_by_name[at.node])
    cause, remedy = f"The operator hasn't created the {at.stage}'s DaemonSet.", "Read the operator's log."
    return error("daemonset-missing", at.node, cause=cause, remedy=remedy, evidence=_policy_status(cluster))


def diagnose(cluster: Cluster, nodes: list[Progress]) -> list[Finding]:
    if not nodes:
        return [_no_labels(cluster, "cluster") if cluster.policy else _no_operator("cluster")]
    return merged(_explain(cluster, at) for at in nodes if at.stage != "ready")
