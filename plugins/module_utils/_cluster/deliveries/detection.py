"""Which delivery a cluster has, and how far a node has come under it."""

from __future__ import annotations

from ..._kube import objects
from ..._kube.objects import Object
from .. import suppliers
from ..resources import gpu_resources
from ..snapshot import Cluster
from ..stages import Progress
from .base import Delivery
from .device_plugin.delivery import DevicePlugin
from .dra.delivery import Dra
from .operator.delivery import Operator

BY_NAME: dict[str, type[Delivery]] = {kind.name: kind for kind in (Operator, DevicePlugin, Dra)}


def of_cluster(cluster: Cluster) -> Delivery | None:
    if cluster.policy:
        return Operator(cluster)
    if cluster.gpu_clusters or cluster.dra_drivers:
        return Dra(cluster)
    # Bottlerocket's hosts run the plugin themselves.
    return DevicePlugin(cluster) if cluster.device_plugins or cluster.has_gpu_resources else None


def of_node(cluster: Cluster, node: Object) -> Delivery:
    """Without an operator, one pool may have the plugin and another the DRA driver. With nothing, the operator is missed."""
    delivery = of_cluster(cluster) or Operator(cluster)
    if not isinstance(delivery, Dra) or cluster.gpu_clusters:
        return delivery
    has_plugin = gpu_resources(node) or any(suppliers.selects(plugin, node) for plugin in cluster.device_plugins)
    has_dra = any(suppliers.selects(driver, node) for driver in cluster.dra_drivers)
    return DevicePlugin(cluster) if has_plugin and not has_dra else delivery


def progress(cluster: Cluster, name: str) -> Progress:
    node = cluster.nodes_by_name.get(name)
    if not node or not objects.is_ready(node):
        return Progress(name, "node")
    return next(filter(None, of_node(cluster, node).gaps(node)), Progress(name, "ready"))
