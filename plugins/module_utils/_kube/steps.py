"""A step in a cluster: one object that tells the user what it will do, and does it.

Its fields are plain JSON, so that it can run on the controller or be sent to a delegate.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypedDict, TypeVar

from .._core.findings import Finding
from .progress import Progress

if TYPE_CHECKING:
    from .api import Api

Answer = TypeVar("Answer")

_BY_NAME: dict[str, type[Step[Any]]] = {}


class Result(TypedDict, total=False):
    """A step that has nothing to tell of its nodes raises Failure instead of returning `failed`."""

    changed: bool
    failed: bool
    findings: list[Finding]
    nodes: list[Any]


@dataclass(frozen=True)
class Context:
    api: Api
    kubeconfig: str = ""  # with kube_context, for Helm
    kube_context: str | None = None
    holder: str = ""  # this run's name in the Lease, once it has taken that
    progress: Progress = field(default_factory=lambda: Progress(lambda _: None))


@dataclass(frozen=True)
class Step(ABC, Generic[Answer]):
    title: ClassVar[str] = ""  # shown as it starts
    is_change: ClassVar[bool] = True  # so it needs the lock
    shows_progress: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        _BY_NAME[cls.__name__] = cls

    def describe(self) -> Sequence[str]:
        """Its lines of the plan. A step that only serves another has none."""
        return []

    @abstractmethod
    def run(self, context: Context) -> Answer: ...


@dataclass(frozen=True)
class ModuleStep(Step[Result]):
    """One that a module of another collection carries out."""

    module: ClassVar[str]

    @abstractmethod
    def arguments(self) -> dict[str, Any]: ...

    @abstractmethod
    def result(self, of_module: dict[str, Any]) -> Result: ...

    def run(self, context: Context) -> Result:
        raise TypeError(f"Only the controller can call {self.module}.")


def to_json(step: Step[Any]) -> dict[str, Any]:
    return {"name": type(step).__name__, "fields": asdict(step)}


def from_json(data: dict[str, Any]) -> Step[Any]:
    return _BY_NAME[data["name"]](**data["fields"])
