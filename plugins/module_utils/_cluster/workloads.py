"""Users' pods on a node, and evicting them within their disruption budgets."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, TypedDict

from .._core.codes import Code
from .._core.findings import Failure, Finding, error
from .._kube.failures import ApiFailure
from .._kube.objects import Object, field
from .._kube.polling import until_none
from .._nvidia.labels import DEPLOY
from . import gpu_pod, resources

if TYPE_CHECKING:
    from .._kube.api import Api

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
# A virtual machine's vGPU or passed-through GPU is named for its model, in capitals, or pgpu under Kata.
_OF_A_VM = re.compile(r"nvidia\.com/(pgpu|[A-Z])")


class Workload(TypedDict):
    name: str  # with its namespace
    has_controller: bool
    has_local_data: bool


def title(pod: Object) -> str:
    return "{namespace}/{name}".format_map(pod["metadata"])


def path(pod: Object) -> str:
    return "/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"])


def asks_for_gpu(pod: Object, offered: Collection[str] = ()) -> bool:
    """`offered` are its node's GPU resources, which may have any name."""
    containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", [])]
    limits = (
        limit for container in containers for limit in field(container, "resources", "limits", default={}).items()
    )
    return any(
        resources.is_gpu_name(name) or _OF_A_VM.match(name) or name in offered
        for name, count in limits
        if str(count) != "0"
    )


def has_gpu(pod: Object, offered: Collection[str] = ()) -> bool:
    """A claim's driver isn't told by the pod, so any claim counts."""
    return asks_for_gpu(pod, offered) or bool(pod["spec"].get("resourceClaims"))


def deploy_labels(pod: Object) -> list[str]:
    """Those that select it, if it is one of the operator's."""
    return [label for label in pod["spec"].get("nodeSelector", {}) if label.startswith(DEPLOY)]


def _described(pod: Object) -> Workload:
    """An emptyDir in memory, such as /dev/shm, is a process's working space and not data."""
    scratch = (volume["emptyDir"] for volume in field(pod, "spec", "volumes", default=[]) if "emptyDir" in volume)
    return {
        "name": title(pod),
        "has_controller": bool(pod["metadata"].get("ownerReferences")),
        "has_local_data": any(not volume.get("medium") for volume in scratch),
    }


def losses(subject: str, pods: list[Workload]) -> list[Finding]:
    """What evicting these would lose for good, and so needs consent."""
    bare = [pod["name"] for pod in pods if not pod["has_controller"]]
    with_data = [pod["name"] for pod in pods if pod["has_local_data"]]
    findings = []
    if bare:
        cause = "No controller would make these pods again after their eviction."
        remedy = "Let them finish, or set gpuready_allow_disruption."
        findings.append(error(Code.DRIVER_IN_USE, subject, cause=cause, remedy=remedy, evidence=bare[:10]))
    if with_data:
        cause = "These pods keep files in an emptyDir on the node's disk, which their eviction would delete."
        remedy = "Let them finish or save their work, or set gpuready_allow_disruption."
        findings.append(error(Code.DRIVER_IN_USE, subject, cause=cause, remedy=remedy, evidence=with_data[:10]))
    return findings


def is_bound_to_its_node(pod: Object) -> bool:
    """A DaemonSet's or a static one, which comes back on a cordoned node."""
    return any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", []))


def on_node(api: Api, node: str) -> list[Object]:
    return api.list("/api/v1/pods", field_selector=f"spec.nodeName={node},{_UNFINISHED}")


def by_node(api: Api) -> dict[str, list[Workload]]:
    """Those with GPUs, but for the operator's own."""
    found: dict[str, list[Workload]] = {}
    for pod in filter(has_gpu, api.items("/api/v1/pods", field_selector=f"spec.nodeName!=,{_UNFINISHED}")):
        if not gpu_pod.is_ours(pod) and not (is_bound_to_its_node(pod) and deploy_labels(pod)):
            found.setdefault(pod["spec"]["nodeName"], []).append(_described(pod))
    return found


def _refusal(api: Api, pod: Object, **options: Any) -> str | None:
    metadata = {name: pod["metadata"][name] for name in ("name", "namespace")}
    deletion = {"preconditions": {"uid": pod["metadata"]["uid"]}, **options}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": deletion}
    try:
        api.create(f"{path(pod)}/eviction", eviction)
    except ApiFailure as failure:
        # A pod that two budgets select is answered with 500.
        if failure.status in (429, 500):
            return f"{title(pod)}: {failure.detail}"
        if failure.status not in (404, 409):
            raise
    return None


def still_there(node: str, pods: list[Object]) -> Finding | None:
    cause, remedy = "These pods were told to end, and haven't.", "Look for a finalizer, or a long grace period."
    return error(Code.REMOVAL_STUCK, node, cause=cause, remedy=remedy, evidence=map(title, pods[:10])) if pods else None


def evict(api: Api, node: str, is_chosen: Callable[[Object], bool], timeout: int, *, may_disrupt: bool) -> None:
    """None is evicted until each could be, so that a budget which allows nothing costs no other pod its place."""

    def blocked(**options: Any) -> Finding | None:
        pods = [pod for pod in on_node(api, node) if is_chosen(pod)]
        staying = [workload for workload in pods if not workload["metadata"].get("deletionTimestamp")]
        lost = losses(node, [_described(pod) for pod in staying if not gpu_pod.is_ours(pod)])
        if lost and not may_disrupt:
            raise Failure(*lost)
        if refusals := list(filter(None, (_refusal(api, workload, **options) for workload in staying))):
            cause = f"A disruption budget allowed no eviction in {timeout} seconds."
            remedy = "Give the workload room on another node, loosen its budget, or raise gpu_upgrade_eviction_timeout."
            return error(Code.EVICTION_BLOCKED, node, cause=cause, remedy=remedy, evidence=refusals[:10])
        return None if options else still_there(node, pods)

    deadline = time.monotonic() + timeout
    until_none(lambda: blocked(dryRun=["All"]), timeout, pause=1)
    until_none(blocked, max(deadline - time.monotonic(), timeout / 2), pause=1)
