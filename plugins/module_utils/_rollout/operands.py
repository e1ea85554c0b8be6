"""Taking NVIDIA's own pods off a node, since they hold its driver open.

The operator's go when their labels do. Any other DaemonSet would put its pod back at once, so a taint keeps it off.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._cluster import suppliers, workloads
from .._core.findings import names
from .._kube import objects
from .._kube.failures import ApiFailure
from .._kube.objects import Object
from .._kube.polling import until_none
from .._kube.steps import Context, Result, Step

if TYPE_CHECKING:
    from .._kube.api import Api

TAINT = {"key": "gpuready.nvidia/upgrade", "effect": "NoSchedule"}
_WITH_NVML = re.compile(r"nvidia\S*/(k8s-device-plugin|gpu-feature-discovery|dcgm)|dra-driver(-nvidia)?-gpu")
_MOST_CONFLICTS = 10


def is_dra_driver(pod: Object) -> bool:
    return "kubelet-plugin" in objects.name(pod)


def is_standalone(pod: Object) -> bool:
    """A plugin, a DRA driver or a monitor that no operator runs."""
    is_nvidias = any(
        container["name"] in suppliers.PLUGIN_CONTAINERS or _WITH_NVML.search(container["image"])
        for container in pod["spec"]["containers"]
    )
    return is_nvidias and workloads.is_bound_to_its_node(pod) and not workloads.deploy_labels(pod)


def has_taint(taints: list[Object]) -> bool:
    return any(taint["key"] == TAINT["key"] for taint in taints)


def set_taint(api: Api, name: str, *, is_on: bool) -> None:
    """A patch replaces the whole list, in which the node controller may just be noting the cordon."""
    path = f"/api/v1/nodes/{name}"
    for tries_left in reversed(range(_MOST_CONFLICTS)):
        node = api.get(path)
        taints = objects.field(node, "spec", "taints", default=[])
        others = [taint for taint in taints if taint["key"] != TAINT["key"]]
        if has_taint(taints) == is_on:
            return
        metadata = {"resourceVersion": node["metadata"]["resourceVersion"]}
        try:
            api.merge(path, {"metadata": metadata, "spec": {"taints": [*others, *[TAINT] * is_on]}})
            return
        except ApiFailure as failure:
            if failure.status != 409 or not tries_left:
                raise


def await_gone(api: Api, node: str, is_leaving: Callable[[Object], bool], timeout: int) -> None:
    until_none(lambda: workloads.still_there(node, list(filter(is_leaving, workloads.on_node(api, node)))), timeout)


def stop_standalone(api: Api, node: str, is_chosen: Callable[[Object], bool], timeout: int) -> None:
    """On a node with the taint. A pod that tolerates it is left to the host's step, which names what holds the driver."""
    pods = [pod for pod in workloads.on_node(api, node) if is_standalone(pod) and is_chosen(pod)]
    stoppable = [pod for pod in pods if objects.untolerated([TAINT], pod["spec"].get("tolerations", []))]
    for pod in stoppable:
        api.delete(workloads.path(pod))
    uids = {pod["metadata"]["uid"] for pod in stoppable}
    await_gone(api, node, lambda pod: pod["metadata"]["uid"] in uids, timeout)


@dataclass(frozen=True)
class RestartPlugin(Step[Result]):
    """It looks for the driver only as it starts, and then waits for good or backs off for minutes."""

    title = "Restart the device plugin where it offers nothing"
    nodes: list[str]

    def describe(self) -> Sequence[str]:
        return [f"restart the device plugin on {names(self.nodes)}"]

    def run(self, context: Context) -> Result:
        for pod in (pod for node in self.nodes for pod in workloads.on_node(context.api, node) if is_standalone(pod)):
            if any(container["name"] in suppliers.PLUGIN_CONTAINERS for container in pod["spec"]["containers"]):
                context.api.delete(workloads.path(pod))
        return {"changed": True}


@dataclass(frozen=True)
class LiftTaint(Step[Result]):
    """That of an uninstall that was killed."""

    nodes: list[str]

    def run(self, context: Context) -> Result:
        for name in self.nodes:
            set_taint(context.api, name, is_on=False)
        return {"changed": True}
