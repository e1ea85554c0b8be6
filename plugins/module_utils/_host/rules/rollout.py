"""What keeps a host's driver from being changed."""

from __future__ import annotations

from ..._core.codes import Code
from ..._core.findings import Failure, Finding, error
from ..probe.processes import GpuUser


def unfinished(subject: str) -> Finding:
    cause = "An upgrade of it is under way, or was interrupted."
    return error(Code.UPGRADE_INTERRUPTED, subject, cause=cause, remedy="If none runs, run gpuready.nvidia.upgrade.")


def in_use(subject: str, users: list[GpuUser]) -> Failure:
    evidence = [f"{process['name']} (pid {process['pid']})" for process in users[:10]]
    cause, remedy = (
        "These processes have a GPU open.",
        "Stop them, or set gpuready_allow_disruption to have them ended.",
    )
    return Failure(error(Code.DRIVER_IN_USE, subject, cause=cause, remedy=remedy, evidence=evidence))
