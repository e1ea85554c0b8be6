"""Collecting users' GPU pods that are in trouble. Their logs are private, so only the lines that are known are kept."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .._causes import catalogue, matching
from .._core.redaction import redacted
from .._kube import objects
from .._kube.failures import ApiFailure, unless_forbidden
from .._kube.objects import Object
from . import gpu_pod, logs, resources, suppliers
from .slim import slim, slim_workload
from .snapshot import Cluster, Log

if TYPE_CHECKING:
    from .._kube.api import Api

ALIKE = "alike"  # on a pod that is kept: how many of its owner's on its node fail as it does
_MOST_PODS, _MOST_LOGS, _LINES = 3000, 100, 300  # a traceback may end far below its cause
# The event of a failed hook quotes the pod's own output, as does the end of a failed probe's.
_TELLING_EVENTS = re.compile(
    r"Failed(?!P(?:ostStart|reStop))\w*|Unhealthy|UnexpectedAdmissionError|TopologyAffinityError|OutOf.*"
)


def is_gpu_resource(name: str) -> bool:
    """With misspellings of one."""
    return resources.is_gpu_name(name) or ("nvidia" in name and "gpu" in name.lower())


def asked(pod: Object) -> dict[str, int]:
    """By resource, the most that it needs at any one time."""

    def of(container: Object) -> dict[str, int]:
        limits = objects.field(container, "resources", "limits", default={}).items()
        return {name: int(count) for name, count in limits if is_gpu_resource(name) and str(count).isdecimal()}

    spec, needs = pod["spec"], dict[str, int]()
    for name, count in (limit for container in spec.get("containers", []) for limit in of(container).items()):
        needs[name] = needs.get(name, 0) + count
    for name, count in (limit for container in spec.get("initContainers", []) for limit in of(container).items()):
        needs[name] = max(needs.get(name, 0), count)
    return {name: count for name, count in needs.items() if count}


def variable(pod: Object, name: str) -> str | None:
    every = (entry for container in pod["spec"].get("containers", []) for entry in container.get("env") or [])
    return next((entry.get("value", "") for entry in every if entry["name"] == name), None)


def is_troubled(pod: Object) -> bool:
    phase = objects.field(pod, "status", "phase")
    if phase == "Succeeded" or pod["metadata"].get("deletionTimestamp"):
        return False
    return phase != "Running" or objects.is_failing(pod)


def owner(pod: Object) -> str:
    """What pods that are alike share. The names of a CronJob's Jobs end in their minute."""
    for reference in pod["metadata"].get("ownerReferences", [])[:1]:
        return f"{reference['kind']} {pod['metadata']['namespace']}/{re.sub(r'-[0-9]{8,}$', '', reference['name'])}"
    return f"pods {pod['metadata']['namespace']}/{re.sub(r'-([0-9]+|[a-z0-9]{5})$', '-*', objects.name(pod))}"


def _private(pod: Object) -> Object:
    """A container that fails may leave the end of its log as its message."""
    kept = slim_workload(pod)
    for container in objects.container_statuses(kept):
        for ended in (objects.field(container, state, "terminated") for state in ("state", "lastState")):
            if ended and "message" in ended and ended.get("reason") not in ("StartError", "ContainerCannotRun"):
                ended["message"] = matching.known_lines(ended["message"], catalogue.IN_USERS_LOGS)
        if "Hook" in objects.field(container, "state", "waiting", "reason", default=""):
            container["state"]["waiting"].pop("message", None)  # which quotes its command and its output
    return kept


def known_part(log: Log) -> Log:
    def kept(text: str) -> str:
        return (
            text if text.startswith(logs.UNREADABLE) else redacted(matching.known_lines(text, catalogue.IN_USERS_LOGS))
        )

    return {"current": kept(log["current"]), "previous": kept(log["previous"])}


def _is_users(cluster: Cluster, pod: Object, needs: dict[str, int]) -> bool:
    spec = pod["spec"]
    wants_gpu = needs or spec.get("resourceClaims") or "nvidia" in (spec.get("runtimeClassName") or "")
    wants_gpu = wants_gpu or variable(pod, "NVIDIA_VISIBLE_DEVICES") not in (None, "", "void", "none")
    return bool(wants_gpu) and not gpu_pod.is_ours(pod) and not cluster.is_of_the_stack(pod)


def _note_use(cluster: Cluster, pod: Object, needs: dict[str, int]) -> None:
    status, node = pod.get("status", {}), pod["spec"].get("nodeName")
    if node and status.get("phase") not in ("Succeeded", "Failed"):
        use = cluster.gpu_use.setdefault(node, {"taken": {}, "last_start": 0})
        use["taken"] |= {name: use["taken"].get(name, 0) + count for name, count in needs.items()}
        if objects.is_ready(pod):
            use["last_start"] = max(use["last_start"], objects.seconds(status.get("startTime")))


def add(cluster: Cluster, pods: Iterable[Object]) -> list[Object]:
    """Keeps, of each kind, the newest. Returns those."""
    kept: dict[object, Object] = {}
    for pod in pods:
        needs, is_chosen = asked(pod), suppliers.title(pod) == cluster.chosen_pod
        if not is_chosen and not _is_users(cluster, pod, needs):
            continue
        _note_use(cluster, pod, needs)
        if not is_chosen and not is_troubled(pod):
            continue
        looks = (objects.symptom(pod)[1:], pod["status"].get("reason"), *needs.items())
        kind = is_chosen or (owner(pod), pod["spec"].get("nodeName"), looks)
        if like := kept.get(kind):
            is_newer = pod["metadata"].get("creationTimestamp", "") > like["metadata"].get("creationTimestamp", "")
            kept[kind] = {**(_private(pod) if is_newer else like), ALIKE: like[ALIKE] + 1}
        elif is_chosen or len(kept) < _MOST_PODS:
            kept[kind] = {**_private(pod), ALIKE: 1}
        else:
            cluster.unread["workloads"] = f"Only {_MOST_PODS} kinds of failing GPU pods were kept."
    known = {objects.key(pod) for pod in kept.values()}
    cluster.pods = [*(pod for pod in cluster.pods if objects.key(pod) not in known), *kept.values()]
    return list(kept.values())


def add_events(cluster: Cluster, pods: list[Object], events: Iterable[Object]) -> None:
    own = {pod["metadata"].get("uid") for pod in pods}
    others = [event for event in cluster.events if event["involvedObject"].get("uid") not in own]
    kept = (
        {**slim("events", event), "metadata": dict(zip(("namespace", "name"), objects.key(event)))}
        for event in events
        if event["involvedObject"].get("uid") in own
    )
    cluster.events = others + [
        {**event, "message": event.get("message", "").partition(":")[0]} if event["reason"] == "Unhealthy" else event
        for event in kept
        if _TELLING_EVENTS.fullmatch(event.get("reason", ""))
    ]


def _with_addons(cluster: Cluster, pods: Iterable[Object]) -> Iterator[Object]:
    """Passes them on, and takes note of those of the stack that fail and that no other list has."""
    known = set(map(objects.key, cluster.pods))
    for pod in pods:
        if (
            cluster.is_owned_by_the_stack(pod)
            and objects.key(pod) not in known
            and (objects.is_failing(pod) or objects.starved_container(pod))
        ):
            cluster.pods.append(slim("pods", pod))
        yield pod


def _all_or_chosen(api: Api, cluster: Cluster) -> tuple[list[Object], str]:
    """With the path of their events. Credentials for one namespace can still explain a pod there."""
    try:
        return add(
            cluster, _with_addons(cluster, api.items("/api/v1/pods", field_selector="status.phase!=Succeeded"))
        ), "/api/v1/events"
    except ApiFailure as failure:
        if not failure.is_forbidden:
            raise
        cluster.unread["workloads"] = failure.detail
    return [], "/api/v1/namespaces/{}/events".format((cluster.chosen_pod or "").partition("/")[0])


def read_into(api: Api, cluster: Cluster) -> None:
    pods, events = _all_or_chosen(api, cluster)
    if cluster.chosen_pod and cluster.chosen_pod not in map(suppliers.title, pods):
        with unless_forbidden():
            chosen = api.find("/api/v1/namespaces/{}/pods/{}".format(*cluster.chosen_pod.split("/")))
            pods += add(cluster, [chosen] if chosen else [])
    if pods:
        with unless_forbidden():
            add_events(cluster, pods, api.items(events, field_selector="type=Warning,involvedObject.kind=Pod"))
    first = sorted(pods, key=lambda pod: suppliers.title(pod) != cluster.chosen_pod)
    tails = logs.read(api, first, _MOST_LOGS, _LINES, suppliers.title)
    cluster.logs |= {title: known_part(log) for title, log in tails.items()}
