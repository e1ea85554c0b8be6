"""What a host's own evidence adds to what its cluster shows of it."""

from __future__ import annotations

from .._cluster import objects
from .._cluster.stages import Progress
from .._host.snapshot import Host
from . import driver, pods, signs
from . import host as of_host
from .finding import Finding, error, errors

# These stand whatever else is wrong with the host.
_THE_CLUSTERS_OWN = (
    "taint-not-tolerated",
    "admission-denied",
    "operator-absent",
    "nfd-labels-missing",
    "image-not-found",
    "driver-preinstalled-conflict",
)


def _of_driver_pod(found: Finding, at: Progress, host: Host) -> Finding:
    has_its_own = host["driver"]["state"] != "absent" and host["driver"]["origin"] != "operator"
    is_failing = bool(at.pod and objects.is_failing(at.pod))
    container = objects.field(at.pod and objects.blocking_container(at.pod), "name")
    is_precompiled = objects.field(at.daemonset, "metadata", "labels", "nvidia.com/precompiled") == "true"
    is_compiling = container != "k8s-driver-manager" and not is_precompiled
    if found["code"] in ("driver-in-use", "driver-preinstalled-conflict"):
        code = "driver-preinstalled-conflict" if has_its_own else "driver-in-use"
    elif found["code"] != "pod-not-ready" or not is_failing:
        return found
    elif has_its_own:
        code = "driver-preinstalled-conflict"
    elif host["machine"]["secure_boot"] and is_compiling:
        code = "secure-boot-unsigned"
    elif driver.in_tree_driver(host, ""):
        code = "nouveau-bound"
    else:
        return found
    own = [f"The host has driver {host['driver']['version']} ({host['driver']['origin']})."] if has_its_own else []
    title = f"The pod of {objects.name(at.daemonset)}" if at.daemonset else "The driver's pod"
    return {**pods.by_sign(signs.by_code(code), at.node, title, [*own, *found["evidence"]]), "stage": at.stage}


def with_host(found: Finding, at: Progress, host: Host) -> Finding | None:
    """None where the host's own findings have the cause."""
    if errors(of_host.diagnose(host, "")) and found["code"] not in _THE_CLUSTERS_OWN:
        return None
    if at.stage == "driver":
        return _of_driver_pod(found, at, host)
    loaded = host["runtime"] and host["runtime"]["loaded"]
    if found["code"] == "runtime-not-selected" and loaded and not loaded["cdi"]:
        return {**found, "evidence": ["The host's runtime has CDI off.", *found["evidence"]]}
    if found["code"] == "host-driver-not-found" and host["driver"]["state"] == "absent":
        cause, remedy = "The host has no driver, and the operator supplies it none.", "Run gpuready.nvidia.site."
        return {
            **error(found["code"], at.node, cause=cause, remedy=remedy, evidence=found["evidence"]),
            "stage": at.stage,
        }
    return found
