"""Plain questions about Kubernetes objects."""

from __future__ import annotations

import calendar
import time
from typing import Any

Object = dict[str, Any]

TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
# The DaemonSet controller adds tolerations for these to every pod.
_TOLERATED_BY_DAEMONSETS = tuple(
    f"node.kubernetes.io/{name}"
    for name in (
        "not-ready",
        "unreachable",
        "unschedulable",
        "network-unavailable",
        "disk-pressure",
        "memory-pressure",
        "pid-pressure",
    )
)


def field(document: Any, *path: str, default: Any = None) -> Any:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return default if document is None else document


def name(item: Object) -> str:
    return str(item["metadata"]["name"])


def key(item: Object) -> tuple[str, str]:
    """What tells it from the others of its kind."""
    return item["metadata"].get("namespace", ""), name(item)


def labels(item: Object) -> dict[str, str]:
    return item["metadata"].get("labels") or {}


def annotations_of(item: Object) -> dict[str, str]:
    return item["metadata"].get("annotations") or {}


def seconds(timestamp: str | None) -> int:
    """Since the epoch, or zero."""
    return calendar.timegm(time.strptime(timestamp[:19], "%Y-%m-%dT%H:%M:%S")) if timestamp else 0


def condition(item: Object, kind: str) -> dict[str, str]:
    return next((entry for entry in field(item, "status", "conditions", default=[]) if entry["type"] == kind), {})


def is_ready(item: Object) -> bool:
    return condition(item, "Ready").get("status") == "True" and not item["metadata"].get("deletionTimestamp")


def complaints(item: Object | None) -> list[str]:
    """Of a ClusterPolicy or an NVIDIADriver: the conditions that hold."""
    conditions = field(item, "status", "conditions", default=[])
    return [f"{entry.get('reason')} {entry.get('message', '')}" for entry in conditions if entry["status"] == "True"]


def _affinity(spec: Object) -> list[Object]:
    required = field(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms: list[Object] = field(required, "nodeSelectorTerms", default=[])
    return terms


def node_of(pod: Object) -> str | None:
    """Until it is scheduled, a DaemonSet's pod names its node only in its affinity."""
    spec = pod.get("spec", {})
    named = (value for term in _affinity(spec) for match in term.get("matchFields", []) for value in match["values"])
    return spec.get("nodeName") or next(named, None)


def is_current(pod: Object, daemonset: Object) -> bool:
    status = daemonset.get("status", {})
    if status.get("observedGeneration", 0) < daemonset["metadata"]["generation"]:
        return False
    # After a rollback a current pod has an old generation, so the controller's count is asked first.
    # It leaves out the pods of nodes that were tainted later.
    if status.get("updatedNumberScheduled", 0) >= status.get("currentNumberScheduled", 0) + status.get(
        "numberMisscheduled", 0
    ):
        return True
    return labels(pod).get("pod-template-generation") == annotations_of(daemonset).get(TEMPLATE_GENERATION)


def _holds(requirement: Object, values: dict[str, str]) -> bool:
    value, listed = values.get(requirement["key"]), requirement.get("values", [])
    if requirement["operator"] in ("Gt", "Lt"):
        sign = 1 if requirement["operator"] == "Gt" else -1
        return bool(value and value.isdecimal() and listed[0].isdecimal() and sign * (int(value) - int(listed[0])) > 0)
    outcomes = {"In": value in listed, "NotIn": value not in listed, "Exists": value is not None}
    return outcomes.get(requirement["operator"], value is None)


def _suits(term: Object, node: Object) -> bool:
    by_label = all(_holds(expression, labels(node)) for expression in term.get("matchExpressions", []))
    return by_label and all(
        _holds(expression, {"metadata.name": name(node)}) for expression in term.get("matchFields", [])
    )


def pod_spec(item: Object) -> Object:
    """Of a pod, or of what makes pods."""
    spec: Object = field(item, "spec", "template", "spec") or item.get("spec", {})
    return spec


def unmet_selectors(item: Object, node: Object) -> list[str]:
    spec, own = pod_spec(item), labels(node)
    unmet = [f"{key}={value}" for key, value in spec.get("nodeSelector", {}).items() if own.get(key) != value]
    terms = _affinity(spec)
    return unmet if not terms or any(_suits(term, node) for term in terms) else [*unmet, "its node affinity"]


def reads_label(daemonset: Object, label: str) -> bool:
    spec = pod_spec(daemonset)
    expressions = (expression for term in _affinity(spec) for expression in term.get("matchExpressions", []))
    return label in (*spec.get("nodeSelector", {}), *(expression["key"] for expression in expressions))


def _tolerates(toleration: dict[str, str], taint: dict[str, str]) -> bool:
    return (
        (toleration.get("effect") or taint["effect"]) == taint["effect"]
        and (toleration.get("key") or taint["key"]) == taint["key"]
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def untolerated(taints: list[Object], tolerations: list[Object]) -> list[Object]:
    """Those that keep a DaemonSet's pod away."""
    return [
        taint
        for taint in taints
        if taint["effect"] != "PreferNoSchedule"
        and taint["key"] not in _TOLERATED_BY_DAEMONSETS
        and not any(_tolerates(toleration, taint) for toleration in tolerations)
    ]


def taint_text(taint: Object) -> str:
    return f"{taint['key']}={taint.get('value', '')}:{taint['effect']}"


def untolerated_taints(item: Object, node: Object) -> list[str]:
    tolerations = pod_spec(item).get("tolerations", [])
    return [taint_text(taint) for taint in untolerated(field(node, "spec", "taints", default=[]), tolerations)]


def container_statuses(pod: Object) -> list[Object]:
    return [
        *field(pod, "status", "initContainerStatuses", default=[]),
        *field(pod, "status", "containerStatuses", default=[]),
    ]


def blocking_container(pod: Object) -> Object | None:
    """The status of the first container that the pod waits for."""
    status = pod.get("status", {})
    starting = [
        container
        for container in status.get("initContainerStatuses", [])
        if not container.get("ready") and field(container, "state", "terminated", "exitCode") != 0
    ]
    return next(
        iter(
            starting or [container for container in status.get("containerStatuses", []) if not container.get("ready")]
        ),
        None,
    )


def starved_container(pod: Object) -> Object | None:
    """One that is killed for its memory again and again, and may be Ready in between."""
    killed = (one for one in container_statuses(pod) if field(one, "lastState", "terminated", "reason") == "OOMKilled")
    return next((one for one in killed if one.get("restartCount", 0) > 1), None)


def has_run(container: Object | None) -> bool:
    return container is not None and bool(
        container.get("restartCount") or "waiting" not in container.get("state", {"waiting": {}})
    )


def is_failing(pod: Object) -> bool:
    """As against one that is on its way up."""
    container = blocking_container(pod) or {}
    reason = field(container, "state", "waiting", "reason", default="")
    return bool(
        container.get("restartCount")
        or field(container, "state", "terminated", "exitCode")
        or "Err" in reason
        or "BackOff" in reason
    )


def symptom(pod: Object) -> tuple[object, ...]:
    """The same for pods that seem to be stuck in the same way."""
    container = blocking_container(pod) or {}
    status = field(container, "state", "terminated", "exitCode") or field(
        container, "lastState", "terminated", "exitCode"
    )
    owners = tuple(owner["uid"] for owner in pod["metadata"].get("ownerReferences", [])) or name(pod)
    return owners, container.get("name"), has_run(container), status


def activity(pod: Object) -> str:
    """A few words on what it is doing."""
    container = blocking_container(pod)
    if not container:
        return str(field(pod, "status", "phase", default="Pending"))
    states = container.get("state") or {"waiting": {}}
    state = next(iter(states))
    return f"{container['name']}: {states[state].get('reason', state)}"
