"""The refusal that several steps share."""

from __future__ import annotations

from ...module_utils._diagnosis.finding import Failure, error
from ...module_utils._host.snapshot import Host
from .settings import Settings


def check_reload(name: str, host: Host, settings: Settings, step: str) -> None:
    """Refuse a step that reloads systemd while a container has a GPU."""
    at_risk = [f"{user['name']} (pid {user['pid']})" for user in host["gpu_users"] if user["in_container"]]
    if at_risk and not settings["gpuready_allow_disruption"]:
        cause = f"{step} reloads systemd, which can take the GPUs from the containers that have them now."
        remedy = "Drain the node, or set gpuready_allow_disruption."
        raise Failure(error("gpu-lost-on-daemon-reload", name, cause=cause, remedy=remedy, evidence=at_risk[:10]))
