"""The host's own record of the packages, repositories and holds that the collection has added."""

from __future__ import annotations

import json
from typing import Any

from .system import System

PATH = "/var/lib/gpuready/packages.json"
FORMAT = 1


def read(system: System) -> dict[str, dict[str, Any]]:
    """The entries by part. One that isn't `complete` belongs to an install that was interrupted."""
    text = system.read(PATH)
    try:
        stored = json.loads(text or '{"format": 1, "parts": {}}')
        if stored["format"] == FORMAT:
            return {part: dict(entry) for part, entry in stored["parts"].items()}
        system.unread[PATH] = f"it is of format {stored['format']}, from a later release"
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        system.unread[PATH] = "it is damaged"
    return {}


def standing(parts: dict[str, dict[str, Any]], driver_version: str | None) -> dict[str, bool]:
    """Whether each install was completed. An interrupted one no longer counts once someone has installed another."""
    entry = parts.get("driver", {})
    is_replaced = not entry.get("complete") and driver_version not in (None, entry.get("version", driver_version))
    return {part: bool(each.get("complete")) for part, each in parts.items() if part != "driver" or not is_replaced}


def text(parts: dict[str, dict[str, Any]]) -> str:
    return json.dumps({"format": FORMAT, "parts": parts}, indent=2, sort_keys=True) + "\n"
