"""What hosts and clusters alike say of a rollout."""

from __future__ import annotations

from .._host.processes import GpuUser
from .finding import Failure, Finding, error

PULSE_SECONDS = 2
SILENCE_SECONDS = 12  # after which a rollout's lock may be taken over


def in_progress(holder: str) -> Failure:
    cause, remedy = "Another rollout is at work.", "Let it finish. If it is killed, the next run carries on from it."
    return Failure(error("upgrade-in-progress", "rollout", cause=cause, remedy=remedy, evidence=[holder]))


def unfinished(subject: str) -> Finding:
    cause = "An upgrade of it is under way, or was cut off."
    return error("upgrade-interrupted", subject, cause=cause, remedy="If none runs, run gpuready.nvidia.upgrade.")


def in_use(subject: str, users: list[GpuUser]) -> Failure:
    evidence = [f"{each['name']} (pid {each['pid']})" for each in users[:10]]
    cause, remedy = (
        "These processes have a GPU open.",
        "Stop them, or set gpuready_allow_disruption to have them ended.",
    )
    return Failure(error("driver-in-use", subject, cause=cause, remedy=remedy, evidence=evidence))


def without_controller(subject: str, pods: list[str]) -> Finding:
    cause = "No controller would make these pods again after their eviction."
    remedy = "Let them finish, or set gpuready_allow_disruption."
    return error("driver-in-use", subject, cause=cause, remedy=remedy, evidence=pods[:10])
