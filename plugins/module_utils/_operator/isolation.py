"""The running pods that would lose their GPUs if the toolkit ignored NVIDIA_VISIBLE_DEVICES in unprivileged containers."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict

from .._cluster import gpu_pod, suppliers, workloads
from .._kube.failures import unless_forbidden
from .._kube.objects import Object, field
from .._nvidia.isolation import ACCEPTS_VARIABLE, STRATEGY, is_off, is_privileged, variable

if TYPE_CHECKING:
    from .._kube.api import Api

_RUNNING = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"

Reason = Literal["allocation", "variable", "class"]


class DependentPod(TypedDict):
    name: str  # with its namespace
    node: str
    # allocation: the device plugin gave it its GPUs by the variable. The others ask for no GPU, and set the variable or
    # name a class under which their image may.
    reason: Reason
    runtime_class: str | None


def _containers(pod: Object) -> list[Object]:
    return [*pod["spec"]["containers"], *pod["spec"].get("initContainers", [])]


def _asks_for_gpu(container: Object) -> bool:
    return workloads.asks_for_gpu({"spec": {"containers": [container]}})


class _Plugin(NamedTuple):
    strategy: str | None
    created: str


def _plugin_of(pod: Object) -> _Plugin | None:
    containers = pod["spec"]["containers"]
    if not any(container["name"] in suppliers.PLUGIN_CONTAINERS for container in containers):
        return None
    strategy = next(filter(None, (variable(container, STRATEGY) for container in containers)), None)
    return _Plugin(strategy, pod["metadata"]["creationTimestamp"])


def _was_allocated_by_variable(created: str, plugin: _Plugin | None) -> bool:
    """The kubelet keeps an allocation for the pod's life, so one from before the plugin's switch to mounts still is."""
    if not plugin or not plugin.strategy or "envvar" in plugin.strategy:
        return True
    return "volume-mounts" in plugin.strategy and created < plugin.created


def _reason_without_allocation(pod: Object, unprivileged: list[Object]) -> Literal["variable", "class"] | None:
    named = [
        variable(container, "NVIDIA_VISIBLE_DEVICES") for container in unprivileged if not _asks_for_gpu(container)
    ]
    if any(value not in (None, "", "void") for value in named):
        return "variable"
    # CUDA images set the variable, and the API doesn't show that. In a pod that has GPUs otherwise, this is a sidecar.
    has_no_other_way = unprivileged == _containers(pod) and not workloads.has_gpu(pod)
    return "class" if None in named and has_no_other_way and pod["spec"].get("runtimeClassName") else None


class _Candidate(NamedTuple):
    """What is kept of a pod until its node's device plugin has been seen."""

    name: str
    node: str
    runtime_class: str | None
    created: str
    has_allocation: bool
    other_reason: Literal["variable", "class"] | None

    def reason(self, plugin: _Plugin | None) -> Reason | None:
        is_allocated = self.has_allocation and _was_allocated_by_variable(self.created, plugin)
        return "allocation" if is_allocated else self.other_reason


def _candidate_of(pod: Object) -> _Candidate:
    unprivileged = [container for container in _containers(pod) if not is_privileged(container)]
    return _Candidate(
        name=workloads.title(pod),
        node=pod["spec"]["nodeName"],
        runtime_class=pod["spec"].get("runtimeClassName"),
        created=pod["metadata"]["creationTimestamp"],
        has_allocation=any(map(_asks_for_gpu, unprivileged)),
        other_reason=_reason_without_allocation(pod, unprivileged),
    )


def dependent_pods(pods: Iterable[Object], namespace: str) -> list[DependentPod]:
    """In one pass that keeps no whole pod, as these are all the cluster's. `namespace` is the device plugin's."""
    plugins: dict[str, _Plugin] = {}
    candidates: list[_Candidate] = []
    for pod in pods:
        if pod["metadata"]["namespace"] == namespace and (plugin := _plugin_of(pod)):
            plugins[pod["spec"]["nodeName"]] = plugin
        if not gpu_pod.is_ours(pod):
            candidates.append(_candidate_of(pod))
    return [
        {"name": pod.name, "node": pod.node, "reason": reason, "runtime_class": pod.runtime_class}
        for pod in candidates
        if (reason := pod.reason(plugins.get(pod.node)))
    ]


def read(api: Api, may_isolate: Collection[str], policy: Object | None, namespace: str) -> list[DependentPod] | None:
    """Only while there is a toolkit left to isolate, since this lists every pod. None if that is forbidden."""
    toolkit = field(policy, "spec", "toolkit", default={})
    owner = "operator" if policy and toolkit.get("enabled") is not False else "host"
    is_isolated = owner == "operator" and is_off(variable(toolkit, ACCEPTS_VARIABLE))
    if is_isolated or owner not in may_isolate:
        return []
    with unless_forbidden():
        return dependent_pods(api.items("/api/v1/pods", field_selector=_RUNNING), namespace)
    return None
