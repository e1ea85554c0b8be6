"""A host's own record of an upgrade: what it had before, and how far the change has come."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from .system import System

PATH = "/var/lib/gpuready/upgrade.json"
FORMAT = 1


class Before(TypedDict):
    driver: str | None  # the version
    flavor: str | None
    origin: str | None
    toolkit: str | None


class Unfinished(TypedDict):
    before: Before
    parts: list[str]
    was_unloaded: bool
    has_way_back: bool


class Journal(TypedDict):
    format: int
    rollout: str  # the one that may take the next step
    step: str  # staged, freed or exchanged
    before: Before
    parts: list[str]  # those whose packages are exchanged
    packages: dict[str, str]  # all of NVIDIA's
    way_back: dict[str, str] | None  # the file of each package that is replaced. None: there is no way back
    holds: list[str]
    files: dict[str, str | None]  # those that the upgrade may change. None: it didn't exist
    backups: list[str]  # those that the record of packages had already
    running: dict[str, Any] | None  # the services, modules and MIG layout to bring back, once the driver is to unload


def read(system: System) -> Journal | None:
    try:
        stored: Journal | None = json.loads(system.read(PATH) or "null")
        if stored is None or (stored["format"] == FORMAT and stored.keys() >= Journal.__annotations__.keys()):
            return stored
        is_later = stored["format"] != FORMAT
        system.unread[PATH] = (
            f"it is of format {stored['format']}, from a later release" if is_later else "it is damaged"
        )
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        system.unread[PATH] = "it is damaged"
    return None


def unfinished(system: System) -> Unfinished | None:
    """An upgrade that has begun to change the host."""
    if not (stored := read(system)) or stored["step"] == "staged":
        return None
    return {
        "before": stored["before"],
        "parts": stored["parts"] if stored["step"] == "exchanged" else [],
        "was_unloaded": stored["running"] is not None,
        "has_way_back": stored["way_back"] is not None,
    }
