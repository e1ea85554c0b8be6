"""The objects of a cluster that bear on its GPUs, from a fixed handful of list calls."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from .._diagnosis.finding import Failure
from . import objects
from .objects import Object

if TYPE_CHECKING:
    from .api import Api

_MOST_LOGS = 20
_LOG_LINES = 10


@dataclass
class Cluster:
    namespace: str | None = None
    nodes: list[Object] = field(default_factory=list)
    policies: list[Object] = field(default_factory=list)
    daemonsets: list[Object] = field(default_factory=list)
    pods: list[Object] = field(default_factory=list)
    events: list[Object] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)  # by pod name: the tail of the container it waits for

    @cached_property
    def policy(self) -> Object | None:
        """Of several ClusterPolicies, the operator serves the oldest."""
        return min(self.policies, key=lambda each: each["metadata"]["creationTimestamp"], default=None)

    @cached_property
    def nodes_by_name(self) -> dict[str, Object]:
        return {objects.name(node): node for node in self.nodes}

    @cached_property
    def _pods_by_owner(self) -> dict[str, dict[str, Object]]:
        return {each["metadata"]["uid"]: objects.pods_by_node(each, self.pods) for each in self.daemonsets}

    @cached_property
    def _latest_warnings(self) -> dict[str, str]:
        events = sorted(self.events, key=lambda each: each.get("lastTimestamp") or each.get("eventTime") or "")
        warnings = [each for each in events if each.get("type") == "Warning"]
        return {each["involvedObject"].get("uid"): each.get("message", "") for each in warnings}

    def pods_of(self, daemonset: Object) -> dict[str, Object]:
        return self._pods_by_owner[daemonset["metadata"]["uid"]]

    def latest_warning(self, about: Object) -> str:
        return self._latest_warnings.get(about["metadata"]["uid"], "")

    def enabled(self, component: str, *, default: bool = True) -> bool:
        return bool(objects.field(self.policy, "spec", component, "enabled", default=default))


def read_policies(api: Api) -> list[Object]:
    return api.list("/apis/nvidia.com/v1/clusterpolicies")


def operator_namespace(policy: Object | None) -> str | None:
    """A ClusterPolicy has no status until the operator has run, but Helm's mark is there from the start."""
    by_helm = objects.field(policy, "metadata", "annotations", "meta.helm.sh/release-namespace")
    namespace: str | None = objects.field(policy, "status", "namespace") or by_helm
    return namespace


def read_pods(api: Api, cluster: Cluster, label_selector: str = "") -> None:
    folder = f"/api/v1/namespaces/{cluster.namespace}"
    cluster.pods = api.list(f"{folder}/pods", label_selector=label_selector)
    cluster.events = api.list(f"{folder}/events", field_selector="type=Warning")


def read(api: Api, namespace: str | None) -> Cluster:
    policies = read_policies(api)
    namespace = namespace or operator_namespace(Cluster(policies=policies).policy)
    cluster = Cluster(namespace, api.list("/api/v1/nodes"), policies)
    if namespace:
        cluster.daemonsets = api.list(f"/apis/apps/v1/namespaces/{namespace}/daemonsets")
        read_pods(api, cluster)
    return cluster


def read_logs(api: Api, cluster: Cluster, pods: list[Object]) -> None:
    """Each log is a request, so only the first few pods that have run get one."""
    waiting = [(pod, container) for pod in pods if (container := objects.blocking_container(pod))]
    started = [(pod, each) for pod, each in waiting if each.get("restartCount") or "waiting" not in each["state"]]
    for pod, container in started[:_MOST_LOGS]:
        try:
            cluster.logs[objects.name(pod)] = api.log(pod, container["name"], _LOG_LINES)
        except Failure as failure:
            cluster.logs[objects.name(pod)] = f"(The log couldn't be read: {' '.join(failure.findings[0]['evidence'])})"
