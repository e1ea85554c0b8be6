"""Looking at a cluster until it is ready, can't become so, or time is up."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from .._diagnosis.finding import Failure, error
from .api import ApiFailure

# Nothing in the cluster mends these. A run may still meet one for a moment, as a node joins.
_HOPELESS = {"admission-denied", "taint-not-tolerated"}
_HOPELESS_SECONDS = 20
_PAUSE = 0.5

# Takes whether to gather every piece of evidence; returns at least `ready` and `findings`.
Look = Callable[[bool], Mapping[str, Any]]


def _unsteady(steady: float) -> Failure:
    cause = f"Everything was ready at the end, but not yet for {steady} seconds together."
    return Failure(error("not-steady", "cluster", cause=cause, remedy="Wait longer, or look for pods that restart."))


def wait(look: Look, timeout: float, steady: float = 0) -> dict[str, Any]:
    """A module's result: the last look, failed unless it has been ready for `steady` seconds."""
    start = hopeful_at = time.monotonic()
    ready_since: float | None = None
    answered = False
    while True:
        began = time.monotonic()
        last = began - hopeful_at > _HOPELESS_SECONDS or began - start >= timeout
        try:
            seen = look(last)
        except ApiFailure as failure:
            # Configuring a node can restart the API server. One that never answered is a wrong address.
            if last or not failure.may_pass or (not answered and began - start > _HOPELESS_SECONDS):
                raise
            ready_since, hopeful_at = None, time.monotonic()
            time.sleep(_PAUSE)
            continue
        answered, now = True, time.monotonic()
        ready_since = (ready_since or now) if seen["ready"] else None
        result = {**seen, "elapsed": round(now - start, 1)}
        if ready_since and (now - ready_since >= steady or not timeout):
            return result
        if not any(each["code"] in _HOPELESS for each in seen["findings"]):
            hopeful_at = now
        if last and (hopeful_at != now or began - start >= timeout):
            return {
                **result,
                **(_unsteady(steady) if seen["ready"] else Failure(*seen["findings"])).result(),
                "ready": False,
            }
        # A large cluster is slow to list, and gets as much rest.
        time.sleep(max(_PAUSE, now - began))
