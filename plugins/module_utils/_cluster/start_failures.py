"""Users' GPU pods that couldn't start, for a reason that lies with their node."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._core.codes import Code
from .._core.findings import Finding, error
from .._kube import objects
from .._kube.failures import unless_forbidden
from .._kube.objects import Object
from . import gpu_pod, workloads
from .rules import pods
from .snapshot import Cluster

if TYPE_CHECKING:
    from .._kube.api import Api

_OF_THE_NODE = re.compile(
    r"running (?:\w+ )?hook|libnvidia|libcuda|/dev/nvidia|\bCDI\b|runtime for \W*nvidia|gpu\.nvidia\.com"
    r"|nvidia-c(?!ontainer-toolkit-|uda-validator)"  # the toolkit's programs, and not the names of the operator's pods
)
_OF_THE_POD = re.compile(r'exec: \\?"|requirement error|[Pp]ull|[Ll]ifecycle hook')
_NOT_STARTED = "spec.nodeName!=,status.phase!=Running,status.phase!=Succeeded"
# A pod whose container is started again and again counts as Running, so only its events are cheap to find.
_COMMON_REASONS = ("BackOff", "FailedMount", "FailedScheduling", "Unhealthy")
_WARNINGS = ",".join(["type=Warning", "involvedObject.kind=Pod", *(f"reason!={reason}" for reason in _COMMON_REASONS)])
# The kubelet's reasons for a failed start. A field selector has no "or", so they are matched here.
_START_REASONS = ("Failed", "FailedCreatePodSandBox", "FailedPrepareDynamicResources", "UnexpectedAdmissionError")
_ADMISSION_SECONDS = 10


def _blames_the_node(message: str) -> bool:
    return bool(_OF_THE_NODE.search(message)) and not _OF_THE_POD.search(message)


def is_unadmitted(pod: Object) -> bool:
    """The kubelet says nothing of a pod until the device plugin has answered."""
    status = pod.get("status", {})
    has_status = status.get("containerStatuses") or status.get("initContainerStatuses")
    return bool(objects.field(pod, "spec", "nodeName")) and status.get("phase") == "Pending" and not has_status


def unadmitted(pod: Object) -> Finding:
    return error(
        Code.DEVICE_PLUGIN_STUCK,
        pod["spec"]["nodeName"],
        cause="The kubelet neither admits nor rejects a GPU pod, as when the device plugin has stopped answering.",
        remedy="Kill the device plugin's process on the node. If the pod still waits, restart the kubelet.",
        evidence=[f"pod {workloads.title(pod)}"],
    )


def _is_long_unadmitted(pod: Object) -> bool:
    since = objects.condition(pod, "PodScheduled").get("lastTransitionTime") or pod["metadata"].get("creationTimestamp")
    return is_unadmitted(pod) and time.time() - objects.seconds(since) > _ADMISSION_SECONDS


def _failed_starts(pod: Object) -> Iterator[float]:
    """When, by the node's clock. Infinite for one that still fails."""
    status = pod.get("status", {})
    for container in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])):
        state = container.get("state", {})
        ended = state.get("terminated") or ("waiting" in state and objects.field(container, "lastState", "terminated"))
        if _blames_the_node(objects.field(state, "waiting", "message", default="")) and not ended:
            yield math.inf
        elif (
            ended
            and ended.get("reason") in ("StartError", "ContainerCannotRun")
            and _blames_the_node(ended.get("message", ""))
        ):
            yield objects.seconds(ended.get("finishedAt"))


def of_holders(holders: list[Object]) -> Finding | None:
    """A node whose GPUs are held by such a pod is broken, and not just busy."""
    for pod in holders:
        if _is_long_unadmitted(pod):
            return unadmitted(pod)
        if any(_failed_starts(pod)):
            return pods.not_running(Cluster(), pod, "A GPU pod")
    return None


def _of_pods(api: Api) -> Iterator[tuple[str, float]]:
    for pod in api.items("/api/v1/pods", field_selector=_NOT_STARTED):
        if workloads.has_gpu(pod) and not gpu_pod.is_ours(pod):
            times = [*_failed_starts(pod), *[math.inf] * _is_long_unadmitted(pod)]
            if pod["status"].get("reason") == "UnexpectedAdmissionError":
                times.append(objects.seconds(pod["status"].get("startTime") or pod["metadata"]["creationTimestamp"]))
            yield from ((pod["spec"]["nodeName"], when) for when in times)


def _of_events(api: Api) -> Iterator[tuple[str, float]]:
    for event in api.items("/api/v1/events", field_selector=_WARNINGS):
        if event.get("reason") in _START_REASONS and _blames_the_node(event.get("message", "")):
            yield objects.field(event, "source", "host", default=""), objects.seconds(event.get("lastTimestamp"))


def latest(api: Api) -> dict[str, float]:
    """When a GPU pod last failed to start on each node, as far as the credentials may see."""
    times: dict[str, float] = {}
    for source in (_of_pods, _of_events):
        with unless_forbidden():
            for node, when in source(api):
                times[node] = max(when, times.get(node, 0))
    return times
