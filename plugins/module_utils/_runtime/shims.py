"""The running containers that depend on a runtime's program."""

from __future__ import annotations

import posixpath

from .._host.system import System


def started_by(system: System, socket: str | None, program: str) -> int:
    """A shim needs the program that made its container, to stop it. It notes which in the bundle."""
    notes = system.glob(f"{posixpath.dirname(socket or '')}/io.containerd.runtime.v2.task/*/*/runtime")
    return sum(system.read(path).startswith(program) for path in notes)
