"""The consents that several steps share."""

from __future__ import annotations

from ...module_utils._diagnosis.finding import Failure, error
from ...module_utils._host.processes import GpuUser
from ...module_utils._host.snapshot import Host
from .settings import Settings

REPAIR = "gpuready_allow_repair"

_DRIVERS_OWN = (
    "nvidia-persiste",
    "nv-fabricmanage",
    "nvidia-imex",
    "nvidia-powerd",
    "nvidia-gridd",
    "nv-hostengine",
    "dcgm-exporter",
    "nvsm",
)


def containers_with_gpus(host: Host) -> list[str]:
    return [f"{user['name']} (pid {user['pid']})" for user in host["gpu_users"] if user["in_container"]]


def gpu_processes(host: Host) -> list[GpuUser]:
    """Without the driver's own services, which are stopped and started with it."""
    return [user for user in host["gpu_users"] if user["in_container"] or not user["name"].startswith(_DRIVERS_OWN)]


def in_use(name: str, users: list[GpuUser]) -> Failure:
    evidence = [f"{each['name']} (pid {each['pid']})" for each in users[:10]]
    remedy = "Stop them, or set gpuready_allow_disruption to have them ended."
    return Failure(
        error("driver-in-use", name, cause="These processes have a GPU open.", remedy=remedy, evidence=evidence)
    )


def check_reload(name: str, host: Host, settings: Settings, step: str) -> None:
    """Refuse a step that reloads systemd while a container has a GPU."""
    at_risk = containers_with_gpus(host)
    if at_risk and not settings["gpuready_allow_disruption"]:
        cause = f"{step} reloads systemd, which can take the GPUs from the containers that have them now."
        remedy = "Drain the node, or set gpuready_allow_disruption."
        raise Failure(error("gpu-lost-on-daemon-reload", name, cause=cause, remedy=remedy, evidence=at_risk[:10]))


def may_repair(settings: Settings) -> bool:
    """Consent to replace a driver covers mending it."""
    return bool(settings[REPAIR] or settings["gpuready_allow_driver_replace"])
