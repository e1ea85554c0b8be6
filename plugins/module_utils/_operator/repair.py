"""Ways to free a stuck operator, from the smallest to the largest."""

from __future__ import annotations

import base64
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from .._cluster import snapshot, stages
from .._cluster.deliveries import detection
from .._cluster.rules import operator
from .._cluster.steps import WaitForGpus
from .._core import formats
from .._core.codes import Code
from .._core.findings import Failure, Finding, error, names
from .._kube import objects
from .._kube.failures import ApiFailure
from .._kube.objects import Object
from .._kube.polling import until_none
from .._kube.steps import Context, Result, Step
from . import paths

if TYPE_CHECKING:
    from .._kube.api import Api

# A Secret in the operator's namespace, so that a run from any controller can finish what another began.
SAVED_POLICY = "gpuready-saved-policy"
_KEPT_METADATA = ("name", "labels", "annotations", "ownerReferences", "managedFields")
_REMOVAL_SECONDS = 300


def is_mid_upgrade(labels: dict[str, str]) -> bool:
    return labels.get(stages.UPGRADE_STATE) not in (None, "", "upgrade-done")


def _await_removal(remaining: Callable[[], list[Object]]) -> None:
    def obstacle() -> Finding | None:
        left = [objects.name(item) for item in remaining()]
        cause, remedy = "Something that was deleted doesn't go.", "Look for a node that is down, then run again."
        return error(Code.REMOVAL_STUCK, "cluster", cause=cause, remedy=remedy, evidence=left[:10]) if left else None

    until_none(obstacle, _REMOVAL_SECONDS)


def delete_pods(api: Api, pods: list[Object]) -> bool:
    paths = ["/api/v1/namespaces/{namespace}/pods/{name}".format_map(pod["metadata"]) for pod in pods]
    for path in paths:
        api.delete(path)
    _await_removal(lambda: list(filter(None, map(api.find, paths))))
    return bool(pods)


@dataclass(frozen=True)
class Repair(Step[Result]):
    """Taken only if the nodes don't recover as they are."""

    shows_progress = True
    awaits_retry: ClassVar[bool] = True  # the larger repairs are only for a failure that has come again
    namespace: str
    nodes: list[str]
    timeout: int

    @abstractmethod
    def repair(self, api: Api) -> bool:
        """Returns whether it changed anything."""

    def run(self, context: Context) -> Result:
        waited = WaitForGpus(self.namespace, self.nodes, self.timeout, await_retry=self.awaits_retry).run(context)
        # Without `nodes` the wait didn't see the cluster, which is no reason to delete anything.
        is_stuck = any(node["stage"] != "ready" for node in waited.get("nodes", []))
        return {"changed": is_stuck and self.repair(context.api)}


@dataclass(frozen=True)
class RestartStuckPods(Repair):
    """On each node only the earliest, which the others wait for. A driver that is merely building is spared."""

    title = "Delete the first failing pod of each node that doesn't recover"
    awaits_retry = False  # this is itself the quickest retry

    def describe(self) -> Sequence[str]:
        return [f"if {names(self.nodes)} can't recover, delete the first pod that fails there"]

    def repair(self, api: Api) -> bool:
        cluster = snapshot.read(api, self.namespace)
        pods = [detection.progress(cluster, name).pod for name in self.nodes]
        return delete_pods(api, [pod for pod in pods if pod and not objects.is_ready(pod) and objects.is_failing(pod)])


@dataclass(frozen=True)
class RestartOperator(Repair):
    title = "Restart the operator, unless the nodes recover"

    def describe(self) -> Sequence[str]:
        return ["if that doesn't help, restart the operator's own pod"]

    def repair(self, api: Api) -> bool:
        return delete_pods(api, operator.own_pods(snapshot.read(api, self.namespace)))


def _saved_at(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/secrets/{SAVED_POLICY}"


def _operands(api: Api, namespace: str) -> list[Object]:
    """The old policy's. An old toolkit that stops after the new one has started would undo its work."""
    sources = snapshot.namespaced_sources(namespace)
    daemonsets, pods = (api.list(sources[kind].path) for kind in ("daemonsets", "pods"))
    live = {daemonset["metadata"]["uid"] for daemonset in daemonsets}

    def is_left(owner: Object) -> bool:
        return bool(owner["kind"] == "ClusterPolicy" or (owner["kind"] == "DaemonSet" and owner["uid"] not in live))

    return [item for item in (*daemonsets, *pods) if any(map(is_left, item["metadata"].get("ownerReferences", [])))]


def _restore_policy(api: Api, namespace: str, *, has_operator: bool = True) -> None:
    saved = base64.b64decode(api.get(_saved_at(namespace))["data"]["saved.json"])
    policy = formats.SAVED_POLICY.require(saved, SAVED_POLICY, Code.REPAIR_REFUSED)["policy"]
    managers = policy["metadata"].pop("managedFields", None)
    if has_operator and not api.list(paths.POLICIES):
        _await_removal(lambda: _operands(api, namespace))
        try:
            api.create(paths.POLICIES, policy)
        except ApiFailure as failure:
            # A request whose answer was lost is sent again, and then meets itself.
            if failure.status != 409:
                raise
    if objects.field(api.find(paths.of(policy)), "spec") == policy["spec"]:
        # The creator owns every field, which Helm 4's next upgrade would conflict with.
        api.merge(paths.of(policy), {"metadata": {"managedFields": managers}})
    api.delete(_saved_at(namespace))


def _recreate_policy(api: Api, namespace: str, name: str) -> None:
    cluster = snapshot.read(api, namespace)
    if upgrading := [objects.name(node) for node in cluster.nodes if is_mid_upgrade(objects.labels(node))]:
        cause = (
            "A driver upgrade is under way. Without its ClusterPolicy a node would stay cordoned, with no trace of why."
        )
        raise Failure(
            error(Code.REPAIR_REFUSED, "cluster", cause=cause, remedy="Finish it first.", evidence=upgrading[:10])
        )
    live = api.get(f"{paths.POLICIES}/{name}")
    metadata = {key: live["metadata"][key] for key in _KEPT_METADATA if key in live["metadata"]}
    policy = {**{key: live[key] for key in ("apiVersion", "kind", "spec")}, "metadata": metadata}
    content = base64.b64encode(formats.SAVED_POLICY.dumps(policy=policy).encode()).decode()
    secret = {"apiVersion": "v1", "kind": "Secret", "data": {"saved.json": content}}
    api.apply(_saved_at(namespace), {**secret, "metadata": {"name": SAVED_POLICY, "labels": paths.MANAGED_BY}})
    api.delete(paths.of(policy))
    _await_removal(lambda: list(filter(None, [api.find(paths.of(policy))])))
    _restore_policy(api, namespace)


@dataclass(frozen=True)
class RecreatePolicy(Repair):
    title = "Recreate the ClusterPolicy, unless the nodes recover"
    policy: str

    def describe(self) -> Sequence[str]:
        return ["if that doesn't help, recreate the ClusterPolicy from a saved copy"]

    def repair(self, api: Api) -> bool:
        _recreate_policy(api, self.namespace, self.policy)
        return True


@dataclass(frozen=True)
class RestorePolicy(Step[Result]):
    """Where there is a ClusterPolicy already, or no operator to serve one, it only deletes the copy."""

    title = "Finish a repair that was interrupted"
    namespace: str
    has_operator: bool
    summary: Sequence[str]

    def describe(self) -> Sequence[str]:
        return self.summary

    def run(self, context: Context) -> Result:
        _restore_policy(context.api, self.namespace, has_operator=self.has_operator)
        return {"changed": True}
