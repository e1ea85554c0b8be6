"""Taking one node out of service, and putting it back. Each step may be repeated, by any run that holds the Lease."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from .._cluster import upgrade_note, workloads
from .._cluster.resources import gpu_resources
from .._cluster.slim import UPGRADE_ANNOTATION
from .._cluster.steps import WaitForGpus
from .._cluster.upgrade_note import Note
from .._core import formats
from .._core.findings import Failure
from .._core.locking import LOCKED, in_progress
from .._kube import lease, objects
from .._kube.objects import Object
from .._kube.polling import until_none
from .._kube.steps import Context, Result, Step

if TYPE_CHECKING:
    from .._kube.api import Api


DEPLOY = "nvidia.com/gpu.deploy."
DRIVER, TOOLKIT, OPERANDS = (DEPLOY + name for name in ("driver", "container-toolkit", "operands"))
PAUSED = "paused-for-driver-upgrade"  # as the operator's own driver manager writes it


class NodeMove(TypedDict):
    node: str
    namespace: str | None  # the operator's. None: it has been removed since the upgrade was interrupted
    timeout: int  # of an eviction
    ready_timeout: int
    may_disrupt: bool
    labels: dict[str, str]  # that the node is to have afterwards
    old_owners: dict[str, Any]
    stops_driver: bool
    is_host_untouched: bool


def _first_note(node: Object, owners: dict[str, Any]) -> Note:
    deployed = {name: value for name, value in objects.labels(node).items() if name.startswith(DEPLOY)}
    offered = gpu_resources(node)
    return {
        "format": formats.NODE_UPGRADE.version,
        "step": "draining",
        "was_cordoned": bool(objects.field(node, "spec", "unschedulable")),
        "labels": {DRIVER: None, TOOLKIT: None, **deployed},
        # A GPU that was unhealthy may come back, or not.
        "resources": offered if offered == gpu_resources(node, "capacity") else {},
        "owners": owners,
    }


def await_operands(api: Api, node: str, is_theirs: Callable[[str], bool], timeout: int) -> None:
    """Until the pods that some labels selected have gone."""

    def selected() -> list[Object]:
        return [pod for pod in workloads.on_node(api, node) if any(map(is_theirs, pod["spec"].get("nodeSelector", {})))]

    until_none(lambda: workloads.still_there(node, selected()), timeout)


@dataclass(frozen=True)
class NodeStep(Step[Result]):
    move: NodeMove

    def _node(self, context: Context) -> Object:
        lease.confirm(context.api, context.holder)
        return context.api.get(f"/api/v1/nodes/{self.move['node']}")

    def _note(self, context: Context) -> Note:
        if not (note := upgrade_note.read(self._node(context))):
            raise in_progress("Something has removed the node's note.")
        return note

    def _write(self, api: Api, note: Note | None, labels: dict[str, str | None], **spec: Any) -> None:
        """In one patch, so that the note is never behind what it describes."""
        metadata = {"annotations": {UPGRADE_ANNOTATION: note and json.dumps(note)}, "labels": labels}
        api.merge(f"/api/v1/nodes/{self.move['node']}", {"metadata": metadata, "spec": spec})

    def _evict(self, api: Api, is_chosen: Callable[[Object], bool]) -> None:
        workloads.evict(api, self.move["node"], is_chosen, self.move["timeout"], may_disrupt=self.move["may_disrupt"])


@dataclass(frozen=True)
class CordonAndEvict(NodeStep):
    def _clear(self, context: Context, note: Note) -> None:
        api, name, timeout = context.api, self.move["node"], self.move["timeout"]
        self._evict(api, lambda pod: workloads.has_gpu(pod) and not workloads.is_bound_to_its_node(pod))
        # The labels as they were count too, since an earlier try has paused some.
        both = (*note["labels"].items(), *objects.labels(self._node(context)).items())
        paused = {label for label, value in both if label.startswith(DEPLOY) and value == "true"} - {DRIVER, OPERANDS}
        note["step"] = "paused"
        self._write(api, note, dict.fromkeys(paused, PAUSED))
        await_operands(api, name, lambda label: label in paused, timeout)
        # With the device plugin gone, a DaemonSet's next pod gets no GPU.
        doomed = {pod["metadata"]["uid"] for pod in workloads.on_node(api, name) if workloads.has_gpu(pod)}
        self._evict(api, lambda pod: pod["metadata"]["uid"] in doomed)
        if self.move["stops_driver"]:
            self._write(api, note, {DRIVER: "false"})
            await_operands(api, name, lambda label: label == DRIVER, timeout)

    def run(self, context: Context) -> Result:
        node = self._node(context)
        note = upgrade_note.read(node) or _first_note(node, self.move["old_owners"])
        self._write(context.api, note, {}, unschedulable=True)
        try:
            self._clear(context, note)
        except Failure as failure:
            if self.move["is_host_untouched"] and failure.findings[0]["code"] not in LOCKED:
                self._write(context.api, None, note["labels"], unschedulable=note["was_cordoned"] or None)
            raise
        return {"changed": True}


@dataclass(frozen=True)
class Drain(NodeStep):
    """Before a reboot, which ends the other pods too."""

    def run(self, context: Context) -> Result:
        self._evict(context.api, lambda pod: not workloads.is_bound_to_its_node(pod))
        return {"changed": True}


@dataclass(frozen=True)
class ResumeOperands(NodeStep):
    """And wait until the node offers the GPUs that it had."""

    shows_progress = True

    def run(self, context: Context) -> Result:
        note, name = self._note(context), self.move["node"]
        self._write(context.api, {**note, "step": "resumed"}, {**note["labels"], **self.move["labels"]})
        resources = {name: note["resources"]} if note["resources"] else {}
        wait = WaitForGpus(self.move["namespace"], [name], self.move["ready_timeout"], resources)
        return {**(wait.run(context) if self.move["namespace"] else {}), "changed": True}


@dataclass(frozen=True)
class Uncordon(NodeStep):
    def run(self, context: Context) -> Result:
        self._write(context.api, None, {}, unschedulable=self._note(context)["was_cordoned"] or None)
        return {"changed": True}
