"""A cluster's snapshot as a bundle holds it."""

from __future__ import annotations

import dataclasses
from typing import Any

from .._core.redaction import redacted_throughout
from .snapshot import Cluster


def of(cluster: Cluster) -> dict[str, Any]:
    """Outside the operator's namespace, most events are about pods that are none of our business."""
    known = {item["metadata"].get("uid") for item in (*cluster.pods, *cluster.gpu_daemonsets)}
    events = [
        event
        for event in cluster.events
        if event["metadata"].get("namespace") == cluster.namespace or event["involvedObject"].get("uid") in known
    ]
    fields = {field.name: getattr(cluster, field.name) for field in dataclasses.fields(cluster)}
    return dict(redacted_throughout({**fields, "events": events}))
