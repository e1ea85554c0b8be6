"""The running pods that would lose their GPUs if the toolkit ignored NVIDIA_VISIBLE_DEVICES in unprivileged containers."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Literal, TypedDict

from .._cluster import gpu_pod, suppliers, workloads
from .._kube import objects
from .._kube.failures import unless_forbidden
from .._kube.objects import Object, field
from .._nvidia.isolation import ACCEPTS_VARIABLE, STRATEGY, is_off, is_privileged, variable

if TYPE_CHECKING:
    from .._kube.api import Api

_RUNNING = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"


class DependentPod(TypedDict):
    name: str  # with its namespace
    node: str
    # allocation: the device plugin gave it its GPUs by the variable. The others ask for no GPU, and set the variable or
    # name a class under which their image may.
    reason: Literal["allocation", "variable", "class"]
    runtime_class: str | None


def _asks_for_gpu(container: Object) -> bool:
    return workloads.asks_for_gpu({"spec": {"containers": [container]}})


def _was_allocated_by_variable(pod: Object, plugin: Object | None) -> bool:
    """The kubelet keeps an allocation for the pod's life, so one from before the plugin's switch to mounts still is."""
    strategy = plugin and next(
        filter(None, (variable(container, STRATEGY) for container in plugin["spec"]["containers"])), None
    )
    if not plugin or not strategy or "envvar" in strategy:
        return True
    return (
        "volume-mounts" in strategy and pod["metadata"]["creationTimestamp"] < plugin["metadata"]["creationTimestamp"]
    )


def _reason(pod: Object, plugin: Object | None) -> Literal["allocation", "variable", "class"] | None:
    containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", [])]
    unprivileged = [container for container in containers if not is_privileged(container)]
    if any(map(_asks_for_gpu, unprivileged)) and _was_allocated_by_variable(pod, plugin):
        return "allocation"
    named = [
        variable(container, "NVIDIA_VISIBLE_DEVICES") for container in unprivileged if not _asks_for_gpu(container)
    ]
    if any(value not in (None, "", "void") for value in named):
        return "variable"
    # CUDA images set the variable, and the API doesn't show that. In a pod that has GPUs otherwise, this is a sidecar.
    has_no_other_way = unprivileged == containers and not workloads.has_gpu(pod)
    return "class" if None in named and has_no_other_way and pod["spec"].get("runtimeClassName") else None


def dependent_pods(pods: Iterable[Object], operands: list[Object]) -> list[DependentPod]:
    """`operands` are the pods in the operator's namespace."""
    plugins = {
        objects.node_of(pod): pod
        for pod in operands
        if any(container["name"] in suppliers.PLUGIN_CONTAINERS for container in pod["spec"]["containers"])
    }
    return [
        {
            "name": workloads.title(pod),
            "node": pod["spec"]["nodeName"],
            "reason": reason,
            "runtime_class": pod["spec"].get("runtimeClassName"),
        }
        for pod in pods
        if not gpu_pod.is_ours(pod) and (reason := _reason(pod, plugins.get(pod["spec"]["nodeName"])))
    ]


def read(api: Api, may_isolate: Collection[str], policy: Object | None, namespace: str) -> list[DependentPod] | None:
    """Only while there is a toolkit left to isolate, since this lists every pod. None if that is forbidden."""
    toolkit = field(policy, "spec", "toolkit", default={})
    owner = "operator" if policy and toolkit.get("enabled") is not False else "host"
    is_isolated = owner == "operator" and is_off(variable(toolkit, ACCEPTS_VARIABLE))
    if is_isolated or owner not in may_isolate:
        return []
    with unless_forbidden():
        pods = (pod for page in api.pages("/api/v1/pods", field_selector=_RUNNING) for pod in page["items"] or [])
        return dependent_pods(pods, api.list(f"/api/v1/namespaces/{namespace}/pods", field_selector=_RUNNING))
    return None
