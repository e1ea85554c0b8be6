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


def text(parts: dict[str, dict[str, Any]]) -> str:
    return json.dumps({"format": FORMAT, "parts": parts}, indent=2, sort_keys=True) + "\n"
