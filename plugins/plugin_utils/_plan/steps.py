"""The steps that only shape a cluster's plan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._kube.steps import Context, Result, Step
from .model import ClusterPlan


@dataclass(frozen=True)
class Marker(Step[Result]):
    """One that asks nothing of the API, and so is never sent to a delegate."""

    def run(self, context: Context) -> Result:
        return {}


@dataclass(frozen=True)
class Effect(Marker):
    """What follows from the other steps, such as the driver that the operator will install."""

    is_change = False
    summary: Sequence[str]

    def describe(self) -> Sequence[str]:
        return self.summary


@dataclass(frozen=True)
class PlanAgain(Marker):
    """Ends a round."""

    title = "Read the cluster, and plan the rest"
    foreseen: Sequence[Step[Result]] = ()

    def describe(self) -> Sequence[str]:
        return described(self.foreseen)


def described(steps: Iterable[Step[Any]]) -> list[str]:
    return [line for step in steps for line in step.describe()]


def only(*steps: Step[Result]) -> ClusterPlan:
    """A plan that waits for no node."""
    return {
        "steps": list(steps),
        "before_hosts": [],
        "wait_for": [],
        "prove": [],
        "chart": None,
        "is_first_install": False,
        "in_service": [],
        "rounds": [],
    }
