"""Waiting until a new operator has taken over, and has found its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from .._cluster import stages, summary
from .._cluster.rules import cluster as diagnosis
from .._cluster.rules import nodes, operator
from .._cluster.snapshot import Cluster
from .._cluster.waiting import Judge, Verdict, Wait
from .._core.codes import Code
from .._core.findings import Failure, Finding, error, merged
from .._kube import objects
from .._kube.node_kinds import is_unsupported
from .._kube.objects import Object
from .._kube.progress import Progress
from .._kube.steps import Context, Result, Step
from .._nvidia.labels import is_examined

if TYPE_CHECKING:
    from .._kube.api import Api


def _wait(api: Api, namespace: str, timeout: int, judge: Judge) -> Result:
    look = partial(summary.look, namespace=namespace)
    result = Wait(api, look, judge, timeout, Progress(lambda _: None), await_retry=True).run()
    if result.get("failed"):
        raise Failure(*result["findings"])
    return {}


def _verdict(cluster: Cluster, findings: list[Finding], stuck: list[Object], steady: float = 0) -> Verdict:
    findings = list(diagnosis.unread(cluster)) if diagnosis.is_blind(cluster) else findings
    result = {"ready": not findings, "findings": merged(findings)}
    return Verdict(result, {}, stuck, steady, is_blind=diagnosis.is_blind(cluster))


def old_operator(api: Api, namespace: str | None, pods: list[Object]) -> str | None:
    """The sign, if any, that one is still at work. Until it has gone, all that looks ready is its doing."""
    if len({objects.labels(pod).get("pod-template-hash") for pod in pods}) > 1:
        return f"There are pods of two versions: {', '.join(map(objects.name, pods))}."
    for lease in api.list(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases") if pods else []:
        holder = objects.field(lease, "spec", "holderIdentity", default="").partition("_")[0]
        if (
            objects.name(lease).endswith(".nvidia.com")
            and holder.startswith("gpu-operator")
            and holder not in map(objects.name, pods)
        ):
            return f"The old pod {holder} is still the leader."
    return None


def _handover(api: Api, cluster: Cluster) -> str | None:
    if deployment := api.find(f"/apis/apps/v1/namespaces/{cluster.namespace}/deployments/gpu-operator"):
        status = deployment["status"]
        counts = {status.get(count, 0) for count in ("replicas", "updatedReplicas", "availableReplicas")}
        if status.get("observedGeneration", 0) < deployment["metadata"]["generation"] or counts != {
            deployment["spec"]["replicas"]
        }:
            return "\n".join(
                [
                    "Its Deployment is rolling out.",
                    *(condition.get("message", "") for condition in status.get("conditions", [])),
                ]
            )
    return old_operator(api, cluster.namespace, operator.own_pods(cluster))


def _judge_operator(api: Api, cluster: Cluster) -> Verdict:
    stuck = [pod for pod in operator.own_pods(cluster) if not objects.is_ready(pod)]
    if stuck and (finding := operator.breakdown(replace(cluster, pods=stuck))):
        return _verdict(cluster, [finding], stuck)
    cause, remedy = "The GPU Operator's own pod hasn't taken over.", "Read the events of its Deployment."
    why = _handover(api, cluster)
    findings = [error(Code.POD_NOT_READY, "operator", cause=cause, remedy=remedy, evidence=[why])] if why else []
    return _verdict(cluster, findings, [])


@dataclass(frozen=True)
class WaitForOperator(Step[Result]):
    title = "Wait for the operator"
    is_change = False
    namespace: str
    timeout: int
    summary: Sequence[str] = ()

    def describe(self) -> Sequence[str]:
        return self.summary

    def run(self, context: Context) -> Result:
        return _wait(context.api, self.namespace, self.timeout, partial(_judge_operator, context.api))


def _unexamined(cluster: Cluster) -> list[str]:
    """Nodes where NFD runs and has yet to report, so that they may have GPUs too."""
    worker = nodes.nfd_worker(cluster)
    hosting = (cluster.nodes_by_name.get(name) for name in (cluster.pods_of(worker) if worker else {}))
    ready = (node for node in hosting if node and objects.is_ready(node) and not is_unsupported(objects.labels(node)))
    return [objects.name(node) for node in ready if not is_examined(objects.labels(node))]


def _why_unlabelled(cluster: Cluster, name: str, label: str | None) -> Finding:
    node = cluster.nodes_by_name.get(name)
    if not node or not objects.is_ready(node):
        return nodes.explain(cluster, stages.Progress(name, "node"))
    if not stages.has_pci_label(node):
        return nodes.explain(cluster, stages.Progress(name, "labels"))
    cause, remedy = (
        f"The node doesn't get the label {label}.",
        "Read the logs of the operator and of GPU Feature Discovery.",
    )
    return (cluster.operators_resource and operator.breakdown(cluster)) or error(
        Code.GPU_LABELS_MISSING, name, cause=cause, remedy=remedy
    )


@dataclass(frozen=True)
class WaitForLabel(Step[Result]):
    title = "Wait until the GPU nodes are labelled"
    is_change = False
    namespace: str
    timeout: int
    label: str | None  # None: NFD's for a GPU
    nodes: list[str]
    is_open: bool = False  # also on all nodes that NFD finds a GPU in, and on one at least
    summary: Sequence[str] = ()
    allow_none: bool = False

    def describe(self) -> Sequence[str]:
        return self.summary

    def _is_on(self, node: Object | None) -> bool:
        if node and self.label:
            return objects.labels(node).get(self.label, "false") != "false"
        return bool(node and stages.has_pci_label(node))

    def _judge(self, cluster: Cluster) -> Verdict:
        labelled = [objects.name(node) for node in cluster.nodes if stages.has_pci_label(node)]
        expected = [*self.nodes, *([*labelled, *_unexamined(cluster)] if self.is_open else [])]
        late = [name for name in expected if not self._is_on(cluster.nodes_by_name.get(name))]
        findings = [_why_unlabelled(cluster, name, self.label) for name in late]
        stuck = [pod for pod in cluster.pods if objects.is_failing(pod)]
        has_looked = any(is_examined(objects.labels(node)) for node in cluster.nodes)
        none_at_all = [] if expected or (self.allow_none and has_looked) else [nodes.no_labels(cluster, "cluster")]
        return replace(_verdict(cluster, findings or none_at_all, stuck, 3 if self.is_open else 0), identity=expected)

    def run(self, context: Context) -> Result:
        return _wait(context.api, self.namespace, self.timeout, self._judge)
