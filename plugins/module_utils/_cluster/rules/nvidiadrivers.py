"""What is wrong with the NVIDIADriver objects, whose own status may say `ready` throughout."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._core.codes import Code
from ..._core.findings import Finding, error
from ..._core.versions import numbers
from ..._kube import objects
from ..._kube.objects import Object
from ..._nvidia.labels import OS_LABELS
from .. import stages
from ..snapshot import Cluster

_OWNER = "nvidia.com/gpu-operator.driver.owner"
_CONFLICT = re.compile(r"ConflictingNodeSelector|multiple (default )?NVIDIADrivers|useNvidiaDriverCRD is not enabled")
_LAST_THAT_LOOPS_ON_A_TAINT = (25, 3, 0)
_LAST_KNOWN_TO_LOOP_ON_HOST_DRIVERS = (26, 7, 0)


def os_of(node: Object) -> str:
    return "".join(objects.labels(node).get(label, "") for label in OS_LABELS)


def _claims(driver: Object, node: Object) -> bool:
    if owner := objects.labels(node).get(_OWNER):
        return owner == objects.name(driver)
    selector = objects.field(driver, "spec", "nodeSelector", default={})
    return stages.has_pci_label(node) and selector.items() <= objects.labels(node).items()


def _pools(cluster: Cluster, driver: Object) -> list[list[Object]]:
    """The operator makes one DaemonSet for each."""
    pools: dict[str, list[Object]] = {}
    for node in cluster.nodes:
        if _claims(driver, node) and os_of(node):
            pools.setdefault(os_of(node), []).append(node)
    return list(pools.values())


def _owned(cluster: Cluster, driver: Object) -> list[Object]:
    uid = driver["metadata"]["uid"]
    return [
        daemonset
        for daemonset in cluster.daemonsets
        if any(owner["uid"] == uid for owner in daemonset["metadata"].get("ownerReferences", []))
    ]


def may_be_looping(cluster: Cluster) -> bool:
    """Worth a short watch: a DaemonSet in a loop never lives long enough to have a ready pod."""
    owned = [_owned(cluster, driver) for driver in cluster.drivers if _pools(cluster, driver)]
    return any(
        not daemonset or not all(objects.field(one, "status", "numberReady") for one in daemonset)
        for daemonset in owned
    )


def _conflicts(cluster: Cluster) -> Iterator[Finding]:
    for driver in cluster.drivers:
        if said := [line for line in objects.complaints(driver) if _CONFLICT.search(line)]:
            cause = "The NVIDIADrivers contradict each other or the ClusterPolicy, so the operator serves none of them."
            remedy = "Make their node selectors disjoint, with driver.nvidiaDriverCRD.enabled on. Then touch each, so that it is read again."
            yield {
                **error(Code.NVIDIADRIVER_CONFLICT, objects.name(driver), cause=cause, remedy=remedy, evidence=said),
                "hopeless": True,
            }


def _why_it_loops(cluster: Cluster, driver: Object) -> tuple[str, str] | None:
    """The trigger and its remedy, for a version that is known to have it."""
    version = numbers(cluster.operator_version)
    for pool in _pools(cluster, driver) if version else []:
        managed = [
            node for node in pool if stages.deploy_label(node, "driver") in ("true", "paused-for-driver-upgrade", None)
        ]
        if not managed and version <= _LAST_KNOWN_TO_LOOP_ON_HOST_DRIVERS:
            return (
                f"every {os_of(pool[0])} node of NVIDIADriver {objects.name(driver)} has its own driver",
                "Give the NVIDIADriver a node selector that leaves those nodes out.",
            )
        served = (stages.serving(cluster, node, "driver")[0] for node in managed)
        is_tainted = [
            objects.untolerated_taints(drivers, node) if drivers else [] for drivers, node in zip(served, managed)
        ]
        if managed and all(is_tainted) and version <= _LAST_THAT_LOOPS_ON_A_TAINT:
            return (
                f"NVIDIADriver {objects.name(driver)} doesn't tolerate {is_tainted[0][0]}",
                "Add the toleration to it, and upgrade the operator to v25.3.1 or later.",
            )
    return None


def _loop(subject: str, trigger: str, remedy: str, evidence: list[str]) -> Finding:
    cause = f"The operator deletes and recreates the driver's DaemonSet without end{trigger and ', since '}{trigger}."
    return {
        **error(Code.NVIDIADRIVER_DAEMONSET_LOOP, subject, cause=cause, remedy=remedy, evidence=evidence),
        "hopeless": True,
    }


def recreations(cluster: Cluster, *names: str) -> list[str]:
    return [f"{name} was deleted {cluster.recreated[name]} times while it was watched" for name in names]


def is_a_drivers(daemonset: str) -> bool:
    return daemonset.startswith(("nvidia-gpu-driver-", "nvidia-vgpu-driver-"))


def unexplained_loop(cluster: Cluster, name: str) -> Finding:
    remedy = "Upgrade the operator to v25.3.1 or later, and check that the NVIDIADriver has nodes without a driver of their own, and tolerates their taints."
    return _loop(name, "", remedy, recreations(cluster, name))


def findings(cluster: Cluster) -> list[Finding]:
    if conflicts := list(_conflicts(cluster)):
        return conflicts
    seen = list(filter(is_a_drivers, cluster.recreated))
    is_served = objects.field(cluster.policy, "spec", "driver", "useNvidiaDriverCRD") and cluster.enabled("driver")
    reasons = {objects.name(driver): _why_it_loops(cluster, driver) for driver in cluster.drivers if is_served}
    foreseen = [_loop(name, *why, recreations(cluster, *seen)) for name, why in reasons.items() if why]
    return foreseen or [unexplained_loop(cluster, name) for name in seen]
