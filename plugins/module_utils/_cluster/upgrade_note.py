"""The note on a Node that it is out of service for an upgrade, and how to put it back."""

from __future__ import annotations

import json
from typing import Any, TypedDict

from . import objects
from .objects import Object
from .slim import UPGRADE_ANNOTATION

FORMAT = 1


class Note(TypedDict):
    format: int
    step: str  # draining, paused or resumed
    was_cordoned: bool
    labels: dict[str, str | None]  # the operator's deploy labels, as they were
    resources: dict[str, int]  # what it must offer again
    owners: dict[str, Any]  # of its driver and toolkit before


def read(node: Object) -> Note | None:
    """One that can't be understood has the format 0."""
    if (text := objects.annotations_of(node).get(UPGRADE_ANNOTATION)) is None:
        return None
    try:
        note: Note = json.loads(text)
        if note["format"] == FORMAT and note.keys() >= Note.__annotations__.keys():
            return note
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        pass
    return {"format": 0, "step": "unknown", "was_cordoned": True, "labels": {}, "resources": {}, "owners": {}}
