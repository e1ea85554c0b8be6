"""Whether DaemonSets are really rolled out. Their counts alone pass when no pod is wanted, or the status is old."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._diagnosis import pods
from .._diagnosis.finding import Finding, error, merged
from . import objects, snapshot
from .objects import Object
from .snapshot import Cluster

if TYPE_CHECKING:
    from .api import Api


@dataclass(frozen=True)
class Wanted:
    namespace: str
    name: str | None
    label_selectors: list[str]
    nodes: list[str]
    allow_empty: bool


def _serves(pod: Object | None, daemonset: Object) -> bool:
    return pod is not None and objects.is_ready(pod) and objects.is_current(pod, daemonset)


def _on_nodes(cluster: Cluster, daemonset: Object, names: list[str]) -> Iterator[Finding]:
    for name in names:
        if not _serves(cluster.pods_of(daemonset).get(name), daemonset):
            node = cluster.nodes_by_name.get(name)
            up = node is not None and objects.is_ready(node)
            yield pods.not_served(cluster, daemonset, node) if node and up else pods.node_down(cluster, name)


def _empty(cluster: Cluster, daemonset: Object) -> list[Finding]:
    selected = [node for node in cluster.nodes if not objects.unmet_selectors(daemonset, node)]
    tainted = [
        pods.not_served(cluster, daemonset, node) for node in selected if objects.untolerated_taints(daemonset, node)
    ]
    remedy = "Check its node selector and affinity. If no pod is the right number, set allow_empty."
    return tainted or [error("daemonset-empty", objects.name(daemonset), cause="It selects no node.", remedy=remedy)]


def _as_a_whole(cluster: Cluster, daemonset: Object, *, allow_empty: bool) -> list[Finding]:
    title, status = objects.name(daemonset), daemonset.get("status", {})
    desired = status.get("desiredNumberScheduled", 0)
    if status.get("observedGeneration", 0) >= daemonset["metadata"]["generation"]:
        if not desired:
            return [] if allow_empty else _empty(cluster, daemonset)
        if unserved := list(_on_nodes(cluster, daemonset, list(cluster.pods_of(daemonset)))):
            return unserved
        counts = (
            status.get("updatedNumberScheduled", 0),
            status.get("numberAvailable", 0),
            len(cluster.pods_of(daemonset)),
        )
        if min(counts) >= desired:
            return []
    cause, remedy = "Its rollout isn't complete.", "Read its events, and check that the controller manager runs."
    unfinished = error("rollout-incomplete", title, cause=cause, remedy=remedy, evidence=[str(status)])
    return [pods.refused(cluster, daemonset, title) or unfinished]


def status(cluster: Cluster, wanted: Wanted) -> dict[str, Any]:
    findings: list[Finding] = []
    nodes = []
    for each in cluster.daemonsets:
        if wanted.nodes:
            findings += _on_nodes(cluster, each, wanted.nodes)
        else:
            findings += _as_a_whole(cluster, each, allow_empty=wanted.allow_empty)
        for name in wanted.nodes or sorted(cluster.pods_of(each)):
            pod = cluster.pods_of(each).get(name)
            nodes.append(
                {
                    "name": name,
                    "daemonset": objects.name(each),
                    "pod": pod and objects.name(pod),
                    "ready": _serves(pod, each),
                }
            )
    if not cluster.daemonsets:
        subject = f"{wanted.namespace}/{wanted.name or ','.join(wanted.label_selectors)}"
        remedy = "Check the namespace and the name or labels, and whatever should have created it."
        findings.append(error("daemonset-missing", subject, cause="There is no such DaemonSet.", remedy=remedy))
    return {"ready": not findings, "nodes": nodes, "findings": merged(findings)}


def look(api: Api, wanted: Wanted, *, with_logs: bool) -> dict[str, Any]:
    daemonsets = api.list(
        f"/apis/apps/v1/namespaces/{wanted.namespace}/daemonsets",
        label_selector=",".join(wanted.label_selectors),
        field_selector=f"metadata.name={wanted.name}" if wanted.name else "",
    )
    cluster = Cluster(wanted.namespace, api.list("/api/v1/nodes"), daemonsets=daemonsets)
    snapshot.read_pods(api, cluster)
    if with_logs:
        own = [
            pod
            for each in daemonsets
            for node, pod in cluster.pods_of(each).items()
            if node in (wanted.nodes or [node])
        ]
        snapshot.read_logs(api, cluster, own)
    return status(cluster, wanted)
