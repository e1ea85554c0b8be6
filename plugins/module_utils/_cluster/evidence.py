"""A cluster's snapshot as a bundle holds it."""

from __future__ import annotations

import dataclasses
from typing import Any

from .._core.redaction import redacted_throughout
from .snapshot import Cluster


def of(cluster: Cluster) -> dict[str, Any]:
    return dict(
        redacted_throughout({field.name: getattr(cluster, field.name) for field in dataclasses.fields(cluster)})
    )
