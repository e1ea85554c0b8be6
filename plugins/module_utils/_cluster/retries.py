"""Failures that are older than a wait. Their cause may have been mended since, which only the next try can show."""

from __future__ import annotations

from .._diagnosis.finding import Finding
from . import objects
from .objects import Object
from .snapshot import Cluster


def _try(pod: Object) -> tuple[object, ...]:
    container = objects.blocking_container(pod) or {}
    return pod["metadata"].get("uid"), container.get("name"), container.get("restartCount")


def _is_backing_off(pod: Object) -> bool:
    """Other faults, such as a missing Secret, the kubelet tries again every few seconds."""
    reason = objects.field(objects.blocking_container(pod), "state", "waiting", "reason", default="")
    return reason.endswith("BackOff") if reason else objects.is_failing(pod)


def _refusals(cluster: Cluster) -> set[tuple[object, ...]]:
    refused = (each for each in cluster.events if each.get("reason") == "FailedCreate")
    return {(objects.name(each), each.get("lastTimestamp")) for each in refused}


class Retries:
    """Those that are due at the first look, until each has been made."""

    def __init__(self, cluster: Cluster) -> None:
        self._tries = {_try(pod) for pod in cluster.pods if _is_backing_off(pod)}
        self._refusals = _refusals(cluster)

    def settled(self, cluster: Cluster, stuck: list[Object], findings: list[Finding]) -> list[Finding]:
        """The findings that no outstanding try could change."""
        # A pull keeps no count of its tries, so one that is seen under way is struck off.
        self._tries -= {_try(pod) for pod in stuck if not _is_backing_off(pod)}
        due = [pod for pod in stuck if _try(pod) in self._tries]
        subjects = {name for pod in due for name in (objects.node_of(pod), objects.name(pod))}
        is_refusal_old = _refusals(cluster) <= self._refusals
        return [
            each
            for each in findings
            if subjects.isdisjoint(each.get("subjects", [each["subject"]]))
            and not (each["code"] == "admission-denied" and is_refusal_old)
        ]
