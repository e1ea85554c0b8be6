"""The objects of a cluster that bear on its GPUs, from a fixed handful of list calls."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypedDict

from .._kube import objects
from .._kube.failures import ApiFailure, unless_forbidden
from .._kube.objects import Object
from .slim import slim

if TYPE_CHECKING:
    from .._kube.api import Api

_MOST_WARNINGS = 4


class Log(TypedDict):
    """The tail of the container that a pod waits for, and of that container's run before."""

    current: str
    previous: str


@dataclass(frozen=True)
class Source:
    path: str
    label_selector: str = ""
    field_selector: str = ""


@dataclass
class Cluster:
    """All plain data, so that it can be stored in a bundle and judged again."""

    namespace: str | None = None
    nodes: list[Object] = field(default_factory=list)
    policies: list[Object] = field(default_factory=list)
    daemonsets: list[Object] = field(default_factory=list)
    pods: list[Object] = field(default_factory=list)
    events: list[Object] = field(default_factory=list)
    drivers: list[Object] = field(default_factory=list)
    gpu_clusters: list[Object] = field(default_factory=list)
    logs: dict[str, Log] = field(default_factory=dict)  # by pod name
    recreated: dict[str, int] = field(default_factory=dict)  # DaemonSets in a loop, and how often each was seen to go
    unread: dict[str, str] = field(default_factory=dict)  # by kind: why the API wouldn't list it

    @cached_property
    def policy(self) -> Object | None:
        """Of several ClusterPolicies, the operator serves the oldest."""
        return min(self.policies, key=lambda policy: policy["metadata"]["creationTimestamp"], default=None)

    @property
    def uses_dra(self) -> bool:
        """A GPUCluster's nodes pass none of the stages of a ClusterPolicy's."""
        return bool(self.gpu_clusters) and not self.policy

    @cached_property
    def operator_version(self) -> str | None:
        return objects.labels(self.policy).get("app.kubernetes.io/version") if self.policy else None

    @cached_property
    def nodes_by_name(self) -> dict[str, Object]:
        return {objects.name(node): node for node in self.nodes}

    @cached_property
    def _label_names(self) -> set[str]:
        return {name for node in self.nodes for name in objects.labels(node)}

    @cached_property
    def _pods_by_owner(self) -> dict[str, dict[str, Object]]:
        index: dict[str, dict[str, Object]] = defaultdict(dict)
        for pod in sorted(self.pods, key=lambda pod: pod["metadata"].get("creationTimestamp", "")):
            for owner in pod["metadata"].get("ownerReferences", []):
                index[owner["uid"]][objects.node_of(pod) or ""] = pod
        return index

    @cached_property
    def _warnings(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = defaultdict(list)
        for event in sorted(self.events, key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or ""):
            if event.get("type") == "Warning":
                index[event["involvedObject"].get("uid")].append(event.get("message", ""))
        return index

    @cached_property
    def _logs_by_symptom(self) -> dict[tuple[object, ...], Log]:
        return {
            objects.symptom(pod): self.logs[objects.name(pod)] for pod in self.pods if objects.name(pod) in self.logs
        }

    def pods_of(self, daemonset: Object) -> dict[str, Object]:
        """Its newest pod on each node."""
        return self._pods_by_owner.get(daemonset["metadata"]["uid"], {})

    def warnings(self, about: Object) -> list[str]:
        """The latest few, newest first."""
        return list(dict.fromkeys(reversed(self._warnings.get(about["metadata"].get("uid"), []))))[:_MOST_WARNINGS]

    def log_of(self, pod: Object) -> Log | None:
        """Logs are sampled on a large fleet, so this may be that of another pod that fails in the same way."""
        return self.logs.get(objects.name(pod)) or self._logs_by_symptom.get(objects.symptom(pod))

    def has_label(self, name: str) -> bool:
        """Whether any node has it."""
        return name in self._label_names

    def enabled(self, component: str, *, default: bool = True) -> bool:
        return bool(objects.field(self.policy, "spec", component, "enabled", default=default))


NODES = Source("/api/v1/nodes")
_GPU_CLUSTERS = Source("/apis/nvidia.com/v1alpha1/gpuclusters")


def namespaced_sources(namespace: str) -> dict[str, Source]:
    return {
        "daemonsets": Source(f"/apis/apps/v1/namespaces/{namespace}/daemonsets"),
        "pods": Source(f"/api/v1/namespaces/{namespace}/pods"),
        "events": Source(f"/api/v1/namespaces/{namespace}/events", field_selector="type=Warning"),
    }


def operator_namespace(cluster: Cluster) -> str | None:
    """A ClusterPolicy has no status until the operator has run, but Helm's mark is there from the start."""
    by_helm = objects.field(cluster.policy, "metadata", "annotations", "meta.helm.sh/release-namespace")
    namespace: str | None = cluster.namespace or objects.field(cluster.policy, "status", "namespace") or by_helm
    return namespace


def operators_sources(namespace: str | None) -> dict[str, Source]:
    return {
        "policies": Source("/apis/nvidia.com/v1/clusterpolicies"),
        "drivers": Source("/apis/nvidia.com/v1alpha1/nvidiadrivers"),
        "nodes": NODES,
        **(namespaced_sources(namespace) if namespace else {}),
    }


def list_kind(api: Api, kind: str, source: Source) -> tuple[list[Object], str | None]:
    """The items, and the version to watch from."""
    items: list[Object] = []
    version = None
    for page in api.pages(source.path, label_selector=source.label_selector, field_selector=source.field_selector):
        items += (slim(kind, item) for item in page["items"] or [])
        version = page["metadata"].get("resourceVersion")
    return items, version


def read_into(api: Api, cluster: Cluster, sources: dict[str, Source]) -> None:
    for kind, source in sources.items():
        try:
            setattr(cluster, kind, list_kind(api, kind, source)[0])
        except ApiFailure as failure:
            if not failure.is_forbidden:
                raise
            cluster.unread[kind] = failure.detail


def _is_served(api: Api, source: Source) -> bool:
    """The API forbids a kind even if it has no such kind. Its discovery is open to any credentials."""
    group, _slash, plural = source.path.rpartition("/")
    with unless_forbidden():
        return any(resource["name"] == plural for resource in objects.field(api.find(group), "resources", default=[]))
    return True


def read(api: Api, namespace: str | None) -> Cluster:
    cluster = Cluster(namespace)
    read_into(api, cluster, {**operators_sources(None), "gpu_clusters": _GPU_CLUSTERS})
    # Credentials that were made for a ClusterPolicy need no more, unless a GPUCluster may be there instead.
    if "gpu_clusters" in cluster.unread and (cluster.policy or not _is_served(api, _GPU_CLUSTERS)):
        del cluster.unread["gpu_clusters"]
    cluster.namespace = operator_namespace(cluster)
    read_into(api, cluster, namespaced_sources(cluster.namespace) if cluster.namespace else {})
    return cluster
