"""The note on a Node that a test pod got a GPU there, and under what conditions."""

from __future__ import annotations

from .._core import formats
from .._kube import objects
from .._kube.objects import Object
from .slim import PROOF_ANNOTATION


def _identity(source: Object | None) -> str:
    return f"{objects.field(source, 'metadata', 'uid')}/{objects.field(source, 'metadata', 'generation')}"


def written(fingerprint: str, source: Object | None) -> str:
    return formats.PROOF.dumps(host=fingerprint, policy=_identity(source))


def standing(node: Object, source: Object | None) -> str | None:
    """The fingerprint that the node was proven with, unless the delivery's source, such as the ClusterPolicy, has changed."""
    try:
        proof = formats.PROOF.loads(objects.annotations_of(node).get(PROOF_ANNOTATION, ""))
    except formats.Unreadable:
        return None
    return str(proof["host"]) if proof["policy"] == _identity(source) else None
