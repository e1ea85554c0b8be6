"""The container runtime's share of a host's plan."""

from __future__ import annotations

import posixpath

from ...module_utils._containerd.dump import Runtimes
from ...module_utils._diagnosis.finding import Finding, error, warning
from ...module_utils._host.containerd import Containerd
from ...module_utils._host.snapshot import Host
from ...module_utils._host.toolkit import RUNTIME_PATH
from ...module_utils._versions import numbers
from .model import Part
from .settings import Settings

FIRST_WITH_CDI = (1, 7, 2)  # 1.7.0 has CDI, but not the CRI field by which a kubelet asks for it


def _runtime_path(host: Host, containerd: Containerd, configured: Runtimes) -> str:
    """A handler that already works is kept as its owner wrote it."""
    current = configured["handlers"].get("nvidia", "")
    if containerd["nvidia_binary_exists"] and posixpath.basename(current).startswith("nvidia-container-runtime"):
        return current
    return host["toolkit"]["runtime_path"] or RUNTIME_PATH


def _not_containerd(name: str, host: Host, *, in_cluster: bool) -> Finding:
    distribution = host["kubernetes"]["distribution"]
    if distribution not in (None, "containerd"):
        cause = f"The host runs {distribution}, and only plain containerd is configured."
        return error("runtime-unsupported", name, cause=cause, remedy="Leave the host out of gpuready_hosts.")
    cause = "containerd has CRI switched off, as Docker's has." if distribution else "containerd isn't running."
    if in_cluster:
        return error(
            "runtime-unsupported", name, cause=cause, remedy="Bring up the runtime that this node's kubelet uses."
        )
    remedy = "If this host is to be a Kubernetes node, run again once its containerd serves CRI."
    return warning("runtime-not-configured", name, cause=f"{cause} No runtime is configured.", remedy=remedy)


def _obstacle(name: str, containerd: Containerd, settings: Settings) -> Finding | None:
    if containerd["restart_spares_containers"] or settings["gpuready_allow_disruption"]:
        return None
    cause = "containerd must restart, and its unit lacks KillMode=process, so that would end every container."
    remedy = "Give the unit KillMode=process, or drain the node and set gpuready_allow_disruption."
    return error("containerd-restart-disruption", name, cause=cause, remedy=remedy)


def plan(name: str, host: Host, settings: Settings, cluster_cdi: bool | None, *, in_cluster: bool) -> Part:
    containerd = host["containerd"]
    if containerd and containerd["config_error"]:
        return Part()  # the probe has a finding for it
    if not containerd or not (configured := containerd["configured"]):
        return Part(findings=[_not_containerd(name, host, in_cluster=in_cluster)])
    if containerd["loaded"] is None:
        cause = "containerd runs but its CRI service doesn't answer, so a restart couldn't be judged or undone."
        remedy = "Read `journalctl -u containerd`. If it was only busy, run again."
        return Part(findings=[error("runtime-not-answering", name, cause=cause, remedy=remedy)])
    can_cdi = numbers(containerd["version"]) >= FIRST_WITH_CDI
    if cluster_cdi and not can_cdi:
        cause = f"The cluster hands out GPUs by CDI, which containerd {containerd['version']} can't do."
        remedy = "Upgrade containerd on the node, or set cdi.enabled to false in gpu_operator_values."
        return Part(findings=[error("cdi-unsupported", name, cause=cause, remedy=remedy)])

    path = _runtime_path(host, containerd, configured)
    cdi = can_cdi and cluster_cdi is not False
    as_default = settings["nvidia_runtime_set_as_default"]
    needs = {
        f"add the nvidia handler to {containerd['config']}": configured["handlers"].get("nvidia") != path,
        "switch CDI on in containerd": cdi and not configured["cdi"],
        "make nvidia the default handler": as_default and configured["default"] != "nvidia",
    }
    steps = [step for step, needed in needs.items() if needed]
    if not steps and containerd["loaded"] == configured:
        return Part()
    if obstacle := _obstacle(name, containerd, settings):
        return Part(findings=[obstacle])
    work = {
        "path": containerd["config"],
        "executable": containerd["executable"],
        "runtime_path": path,
        "enable_cdi": cdi or None,
        "set_as_default": as_default or None,
    }
    return Part([*steps, "restart containerd" + ("" if steps else ", which runs on an older config")], work)
