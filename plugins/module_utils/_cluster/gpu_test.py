"""Running a test pod on each node, recording the outcome, and leaving no pod behind."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from .._core.codes import Code
from .._core.findings import Failure, Finding, error, errors, merged, warning
from .._kube import objects, outages
from .._kube.objects import Object
from . import gpu_counts, gpu_pod, logs, proof, slices, snapshot, stages
from .deliveries import detection
from .gpu_claims import Claims
from .resources import gpu_resources
from .rules import pods
from .slim import GPUS_ANNOTATION, PROOF_ANNOTATION
from .snapshot import Cluster

if TYPE_CHECKING:
    from .._kube.api import Api

_AT_ONCE = 100
_PATIENCE_SECONDS = 20  # with a fault that has a name; a large image may take much longer to pull
_REMOVAL_SECONDS = 30


@dataclass
class Outcome:
    result: str  # proven, busy or failed
    finding: Finding | None = None
    gpus: list[str] = field(default_factory=list)


class Batch:
    def __init__(self, api: Api, cluster: Cluster, nodes: list[str], using: gpu_pod.Template) -> None:
        self._api, self._cluster, self._nodes, self._using = api, cluster, nodes, using
        self._read_twice: set[str] = set()
        self._without_smi: set[str] = set()
        self._folder = f"/api/v1/namespaces/{using.namespace}/pods"
        self._selector = f"{gpu_pod.NODE_LABEL} in ({','.join(map(gpu_pod.node_key, nodes))})"
        self._claims = Claims(api, cluster, using.namespace, self._selector)
        self._has_claims = any(cluster.devices_by_node.get(node) for node in nodes)

    def _resource(self, node: str) -> str | None:
        """A GPU resource, or a DeviceClass, of which the node has one free. None if all are taken."""
        if self._cluster.devices_by_node.get(node):
            return self._claims.free_class(self._cluster.nodes_by_name[node])
        running = f"spec.nodeName={node},status.phase!=Succeeded,status.phase!=Failed"
        node_pods = self._api.list("/api/v1/pods", field_selector=running)
        offered = gpu_resources(self._cluster.nodes_by_name[node]).items()
        return next((name for name, count in offered if gpu_pod.gpus_taken(node_pods, name) < count), None)

    def _start(self, name: str) -> Outcome | None:
        node = self._cluster.nodes_by_name.get(name)
        if not node or not objects.is_ready(node):
            return Outcome("failed", pods.node_down(self._cluster, name))
        if not self._cluster.offered(node):
            cause, remedy = "The node offers no GPU.", "Run operator_wait, which names the cause."
            return Outcome("failed", error(Code.GPU_NOT_ADVERTISED, name, cause=cause, remedy=remedy))
        # Asked first, because the scheduler could evict someone's pod to make room.
        if not (free := self._resource(name)):
            return _busy(name)
        command = gpu_pod.LIST_DEVICES if name in self._without_smi else gpu_pod.NVIDIA_SMI
        claim = self._claims.create(name, free) if free in slices.CLASSES else None
        self._api.create(self._folder, gpu_pod.manifest(name, free, self._using, command, claim))
        return None

    def _judge(self, now: Cluster, pod: Object, waited: float) -> Outcome | None:
        node, phase = objects.node_of(pod) or "", objects.field(pod, "status", "phase")
        lost_race = phase == "Failed" or objects.condition(pod, "PodScheduled").get("status") == "False"
        if lost_race and not objects.field(pod, "status", "containerStatuses") and not self._resource(node):
            return _busy(node)
        if gpu_pod.lacks_nvidia_smi(pod):
            self._without_smi.add(node)
            return Outcome("failed", pods.not_running(now, pod, "The test pod"))
        ended = phase in ("Succeeded", "Failed")
        if ended:
            now.logs |= logs.read(self._api, [pod])
            log = objects.field(now.logs, objects.name(pod), "current", default=logs.UNREADABLE)
            if log.startswith(logs.UNREADABLE) and node not in self._read_twice:
                self._read_twice.add(node)  # the API server may have gone just then
                return None
        fault = gpu_pod.fault(now, pod)
        if fault is None:
            gpus = gpu_pod.gpus_listed(now.logs[objects.name(pod)]["current"])
            if not (fault := self._claims.fault(self._cluster.nodes_by_name[node], gpus[0])):
                return Outcome("proven", gpus=gpus)
        named = fault["code"] != Code.POD_NOT_READY and waited > _PATIENCE_SECONDS
        return Outcome("failed", fault) if ended or named or waited > self._using.timeout else None

    def _remove_pods(self) -> None:
        self._api.delete(self._folder, label_selector=self._selector)
        deadline = time.monotonic() + _REMOVAL_SECONDS
        while self._api.list(self._folder, label_selector=self._selector) and time.monotonic() < deadline:
            time.sleep(0.3)
        if self._has_claims:
            self._claims.remove()

    def _test(self, nodes: list[str]) -> dict[str, Outcome]:
        try:
            outcomes = {node: self._start(node) for node in nodes}
            start = time.monotonic()
            while pending := [node for node, outcome in outcomes.items() if outcome is None]:
                time.sleep(0.5)
                if self._has_claims:
                    self._claims.note_allocations()
                now, sources = Cluster(self._using.namespace), snapshot.namespaced_sources(self._using.namespace)
                snapshot.read_into(
                    self._api,
                    now,
                    {"pods": replace(sources["pods"], label_selector=self._selector), "events": sources["events"]},
                )
                pods = {objects.node_of(pod): pod for pod in now.pods}
                for node in pending:
                    outcomes[node] = (
                        self._judge(now, pods[node], time.monotonic() - start) if node in pods else _gone(node)
                    )
        finally:
            self._remove_pods()
        return {node: outcome for node, outcome in outcomes.items() if outcome}

    def run(self) -> dict[str, Outcome]:
        self._remove_pods()  # those of a run that was killed
        outcomes = self._test(self._nodes)
        for node, second in (self._test(sorted(self._without_smi)) if self._without_smi else {}).items():
            first = outcomes[node].finding
            if first and second.finding and second.finding["code"] == Code.POD_NOT_READY:
                # It lacks more than nvidia-smi, which the first pod's finding explains.
                second.finding = {**first, "evidence": [*first["evidence"], *second.finding["evidence"]]}
            outcomes[node] = second
        return outcomes


def _busy(node: str) -> Outcome:
    cause = "Every GPU of the node is taken, so no test pod could prove it."
    return Outcome("busy", warning(Code.NODE_BUSY, node, cause=cause, remedy="Run again when one is free."))


def _gone(node: str) -> Outcome:
    cause = "Something deleted the test pod before it ended."
    return Outcome(
        "failed", error(Code.POD_MISSING, node, cause=cause, remedy="Run again, with no other run at the same time.")
    )


def _record(api: Api, cluster: Cluster, name: str, outcome: Outcome, fingerprint: str) -> bool:
    """A failure erases an older proof. Returns whether the Node changed."""
    node = cluster.nodes_by_name.get(name)
    if not node:
        return False
    notes: dict[str, str | None] = {}
    if outcome.result != "busy":
        source = detection.of_node(cluster, node).source(node)
        notes[PROOF_ANNOTATION] = proof.written(fingerprint, source) if outcome.result == "proven" else None
    # A busy node that was proven before can be counted all the same.
    if {**objects.annotations_of(node), **notes}.get(PROOF_ANNOTATION):
        notes[GPUS_ANNOTATION] = gpu_counts.annotation(cluster, node)
    if all(objects.annotations_of(node).get(key) == note for key, note in notes.items()):
        return False
    api.merge(f"/api/v1/nodes/{name}", {"metadata": {"annotations": notes}})
    return True


def _batches(api: Api, cluster: Cluster, nodes: list[str], image: str | None, timeout: int) -> Iterator[Batch]:
    """Nodes of different pools may have different plugins."""
    alike: dict[str, tuple[gpu_pod.Template, list[str]]] = {}
    for name in nodes:
        node = cluster.nodes_by_name.get(name) or {"metadata": {"name": name}}
        template = detection.of_node(cluster, node).test_pod(node)
        using = replace(template, image=image or template.image, timeout=timeout)
        alike.setdefault(repr(using), (using, []))[1].append(name)
    for using, names in alike.values():
        for first in range(0, len(names), _AT_ONCE):
            yield Batch(api, cluster, names[first : first + _AT_ONCE], using)


def prove(
    api: Api, namespace: str | None, nodes: list[str], fingerprints: dict[str, str], image: str | None, timeout: int
) -> dict[str, Any]:
    api.patience = min(timeout, outages.PATIENCE_SECONDS)
    cluster = snapshot.read(api, namespace)
    nodes = list(dict.fromkeys(nodes or stages.gpu_nodes(cluster)))
    if not nodes:
        raise Failure(
            error(Code.GPU_NOT_ADVERTISED, "cluster", cause="No node offers a GPU.", remedy="Run operator_wait first.")
        )
    outcomes: dict[str, Outcome] = {}
    for batch in _batches(api, cluster, nodes, image, timeout):
        outcomes |= batch.run()

    recorded = [
        _record(api, cluster, name, outcome, fingerprints[name])
        for name, outcome in outcomes.items()
        if name in fingerprints
    ]
    findings = merged(outcome.finding for outcome in outcomes.values() if outcome.finding)
    return {
        **(Failure(*findings).result() if errors(findings) else {}),
        "changed": any(recorded),
        "nodes": [{"name": name, "result": outcome.result, "gpus": outcome.gpus} for name, outcome in outcomes.items()],
        "findings": findings,
    }
