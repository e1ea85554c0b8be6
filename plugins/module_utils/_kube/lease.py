"""The Lease that lets one run at a time change a cluster and its hosts."""

from __future__ import annotations

import atexit
import contextlib
import os
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Optional

from .._core.findings import Failure, Finding
from .._core.locking import SILENCE_SECONDS, in_progress
from .failures import ApiFailure, unless_forbidden
from .objects import Object, field
from .polling import until_none
from .steps import Answer, Context, Result, Step

if TYPE_CHECKING:
    from .api import Api

_FOLDER, _NAME = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", "gpuready-rollout"
_PATH = f"{_FOLDER}/{_NAME}"
_ABANDONED_SECONDS = 120
_API_SECONDS = 600  # a control-plane host that was just rebooted


def _holder(lease: Object | None) -> str:
    return str(field(lease, "spec", "holderIdentity", default="Nobody holds it now."))


def _write(api: Api, seen: Object | None, name: str) -> None:
    """Unless someone has written it since it was seen."""
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": name, "leaseDurationSeconds": SILENCE_SECONDS, "renewTime": now}
    try:
        if seen:
            api.merge(_PATH, {"metadata": {"resourceVersion": seen["metadata"]["resourceVersion"]}, "spec": spec})
        else:
            api.create(_FOLDER, {"metadata": {"name": _NAME}, "spec": spec})
    except ApiFailure as failure:
        if failure.status != 409:
            raise
        # A write whose answer was lost is sent again, and then meets itself.
        if (holder := _holder(api.find(_PATH))) != name:
            raise in_progress(holder) from None


def renew(api: Api, name: str) -> bool:
    """Returns whether the Lease may still be this run's."""
    api.patience = 0  # the next heartbeat tries again, and a long request would miss it
    with contextlib.suppress(Failure):
        if _holder(lease := api.find(_PATH)) != name:
            return False
        _write(api, lease, name)
    return True


def _renew_at_each_heartbeat(api: Api, heartbeat: str, name: str) -> None:
    touched = os.path.getmtime(heartbeat)
    while time.time() - touched < _ABANDONED_SECONDS:
        time.sleep(0.5)
        if touched != (touched := os.path.getmtime(heartbeat)) and not renew(api, name):
            return


def _keep(api: Api, name: str) -> str:
    descriptor, heartbeat = tempfile.mkstemp(prefix="gpuready-rollout-")
    os.write(descriptor, f"{name}\n".encode())
    if os.fork():
        atexit._clear()  # the client's key files are the child's to remove
        return heartbeat
    os.setsid()
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    try:
        _renew_at_each_heartbeat(api, heartbeat, name)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(heartbeat)
        raise SystemExit  # the parent has answered for the module


@dataclass(frozen=True)
class ReadLease(Step[Optional[Object]]):
    """Credentials that may not read it can't take it either, which only a run with changes has to mind."""

    is_change = False

    def run(self, context: Context) -> Object | None:
        with unless_forbidden():
            return context.api.find(_PATH)
        return None


@dataclass(frozen=True)
class RefuseIfLocked(Step[Result]):
    """A holder counts as alive if it renews while this watches, so clock skew doesn't matter."""

    is_change = False
    seen: Object | None  # before the cluster was read

    def run(self, context: Context) -> Result:
        deadline = time.monotonic() + SILENCE_SECONDS
        while self.seen and time.monotonic() < deadline:
            # One that has just ended counts too: this run's plan was made while it worked.
            if (lease := context.api.find(_PATH)) != self.seen:
                raise in_progress(_holder(lease or self.seen))
            time.sleep(0.5)
        return {}


@dataclass(frozen=True)
class TakeLease(RefuseIfLocked):
    name: str

    def run(self, context: Context) -> Result:
        super().run(context)
        _write(context.api, self.seen, self.name)
        return {}


@dataclass(frozen=True)
class KeepLease(Step[str]):
    """On a delegate: renews it for as long as the controller touches the file that this returns."""

    is_change = False

    def run(self, context: Context) -> str:
        return _keep(context.api, context.holder)


@dataclass(frozen=True)
class ReleaseLease(Step[Result]):
    is_change = False

    def run(self, context: Context) -> Result:
        context.api.patience = 0  # one that is left lapses in seconds
        if _holder(context.api.find(_PATH)) == context.holder:
            context.api.delete(_PATH)
        return {}


def confirm(api: Api, name: str) -> None:
    """A run that was silent for too long may have lost the Lease to another."""

    def loss() -> Finding | None:
        if (holder := _holder(api.find(_PATH))) != name:
            raise in_progress(holder)
        return None

    until_none(loss, _API_SECONDS)


@dataclass(frozen=True)
class ConfirmLease(Step[Result]):
    """Before a change that another module makes. As it counts as a change itself, `run_locked` does the work."""

    def run(self, context: Context) -> Result:
        return {}


def run_locked(step: Step[Answer], context: Context) -> Answer:
    """No change is made by a run that has lost its Lease."""
    if step.is_change and context.holder:
        confirm(context.api, context.holder)
    return step.run(context)
