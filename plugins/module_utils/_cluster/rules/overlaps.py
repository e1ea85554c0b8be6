"""Two deliveries that serve one node."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.codes import Code
from ..._core.findings import Finding, error, warning
from ..._kube import objects
from ..._kube.objects import Object
from .. import suppliers
from ..resources import gpu_resources
from ..snapshot import Cluster


def running_on(node: Object, daemonsets: list[Object]) -> list[str]:
    return [
        suppliers.title(daemonset)
        for daemonset in daemonsets
        if suppliers.selects(daemonset, node) and not objects.untolerated_taints(daemonset, node)
    ]


def _of_node(cluster: Cluster, node: Object) -> Iterator[Finding]:
    plugins, drivers = running_on(node, cluster.device_plugins), running_on(node, cluster.dra_drivers)
    name, remedy = objects.name(node), "Remove one of them, or keep it off the node."
    if drivers and (plugins or gpu_resources(node)):
        cause = "A device plugin and a DRA driver both hand out the node's GPUs, so two pods can be given the same one."
        yield error(Code.DELIVERY_CONFLICT, name, cause=cause, remedy=remedy, evidence=[*plugins, *drivers])
    elif len(plugins) > 1 or len(drivers) > 1:
        cause = "Two DaemonSets offer the node's GPUs to its kubelet, which listens to the one that started last."
        yield warning(Code.DELIVERY_CONFLICT, name, cause=cause, remedy=remedy, evidence=[*plugins, *drivers])


def findings(cluster: Cluster, nodes: list[str]) -> Iterator[Finding]:
    if cluster.policy and cluster.gpu_clusters:
        cause = "There is both a ClusterPolicy and a GPUCluster, so the operator serves neither."
        both = map(objects.name, [cluster.policy, *cluster.gpu_clusters])
        yield error(Code.DELIVERY_CONFLICT, "cluster", cause=cause, remedy="Delete the newer one.", evidence=both)
    if cluster.dra_drivers or len(cluster.device_plugins) > 1:
        for node in filter(None, map(cluster.nodes_by_name.get, nodes)):
            yield from _of_node(cluster, node)
