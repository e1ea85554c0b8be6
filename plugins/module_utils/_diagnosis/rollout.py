"""What hosts and clusters alike say of a rollout."""

from __future__ import annotations

from .finding import Failure, Finding, error

PULSE_SECONDS = 2
SILENCE_SECONDS = 12  # after which a rollout's lock may be taken over


def in_progress(holder: str) -> Failure:
    cause, remedy = "Another rollout is at work.", "Let it finish. If it is killed, the next run carries on from it."
    return Failure(error("upgrade-in-progress", "rollout", cause=cause, remedy=remedy, evidence=[holder]))


def unfinished(subject: str) -> Finding:
    cause = "An upgrade of it is under way, or was cut off."
    return error("upgrade-interrupted", subject, cause=cause, remedy="If none runs, run gpuready.nvidia.upgrade.")
