"""The note on a Node that a test pod got a GPU there, and under what conditions."""

from __future__ import annotations

import json

from . import objects
from .objects import Object
from .slim import PROOF_ANNOTATION

FORMAT = 1


def _policy_identity(policy: Object | None) -> str:
    return f"{objects.field(policy, 'metadata', 'uid')}/{objects.field(policy, 'metadata', 'generation')}"


def written(fingerprint: str, policy: Object | None) -> str:
    return json.dumps({"format": FORMAT, "host": fingerprint, "policy": _policy_identity(policy)})


def standing(node: Object, policy: Object | None) -> str | None:
    """The fingerprint that the node was proven with, unless the ClusterPolicy has changed since."""
    try:
        note = json.loads(objects.annotations_of(node)[PROOF_ANNOTATION])
        return str(note["host"]) if (note["format"], note["policy"]) == (FORMAT, _policy_identity(policy)) else None
    except (LookupError, RecursionError, TypeError, ValueError):
        return None
