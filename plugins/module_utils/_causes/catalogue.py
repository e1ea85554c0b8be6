"""The known messages, for each kind of text. The first that matches counts, and a symptom only if no other does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator

from .._core.codes import Code
from . import matching
from .matching import Match, Patterns
from .pattern import Pattern


class _Catalogue:
    """Loaded when a text is first matched, which a run on a healthy cluster never does."""

    def __init__(self, *groups: Callable[[], Iterable[Pattern]]) -> None:
        self._groups = groups

    @functools.cached_property
    def _patterns(self) -> tuple[Pattern, ...]:
        return matching.ranked(pattern for group in self._groups for pattern in group())

    def __iter__(self) -> Iterator[Pattern]:
        return iter(self._patterns)


def _of_the_stack() -> Iterator[Pattern]:
    from .messages import dra, driver, generic, images, kernel, monitoring, operator, plugin, runtime, services

    for module in (images, kernel, driver, runtime, services, plugin, dra, operator, monitoring, generic):
        yield from module.PATTERNS


def _of_the_kernel() -> Iterable[Pattern]:
    from .messages import kernel

    return kernel.PATTERNS


def _of_workloads() -> Iterable[Pattern]:
    from .messages import workloads

    return workloads.PATTERNS


PATTERNS = _Catalogue(_of_the_stack)
IN_THE_KERNELS_LOG = _Catalogue(_of_the_kernel)
OF_READY_PODS = _Catalogue(lambda: (known for known in PATTERNS if known.outlasts_readiness))
# The causes and remedies of pod-not-ready speak of a pod, which a node's service isn't.
IN_JOURNALS = _Catalogue(lambda: (known for known in PATTERNS if known.code != Code.POD_NOT_READY))
# The same words may mean something else in a user's pod.
IN_WORKLOADS = _Catalogue(_of_workloads, _of_the_stack)
IN_USERS_LOGS = _Catalogue(_of_workloads, lambda: (known for known in PATTERNS if known.is_in_users_logs))
# Where it isn't known whose log it is.
ANYWHERE = _Catalogue(_of_the_stack, _of_workloads)


def recognise(text: str, patterns: Patterns = PATTERNS) -> Match | None:
    return matching.best([text], patterns)


def without(code: Code, text: str) -> str:
    """Less the lines that show that fault."""
    own = tuple(pattern for pattern in PATTERNS if pattern.code == code) if text else ()
    return "".join(line for line in text.splitlines(keepends=True) if not matching.matches(line, own))
