"""Keeping the chart's pods off the nodes that can't run them. The chart has no selector for that."""

from __future__ import annotations

from typing import Any

from ....module_utils._kube.node_kinds import OS_LABEL, UNSUPPORTED, is_unsupported
from ..._data import at, is_within
from ..context import ClusterContext

WORKER_AFFINITY = "node-feature-discovery.worker.affinity"
_SELECTORS = ("operator.nodeSelector", *(f"node-feature-discovery.{part}.nodeSelector" for part in ("master", "gc")))
_EXCLUSIONS = [{"key": label, "operator": "NotIn", "values": [value]} for label, value in UNSUPPORTED.items()]
_AFFINITY = {
    "nodeAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": _EXCLUSIONS}]}
    }
}
_LINUX = {OS_LABEL: "linux"}


def values(context: ClusterContext) -> dict[str, Any]:
    """A release that lacks them gets them only when there is such a node, since they restart pods."""
    if context.is_openshift or not context.is_ours:
        return {}
    labels = [node["labels"] for node in context.cluster["nodes"]]
    selectors: dict[str, Any] = {}
    if (
        not context.existing
        or any(map(is_unsupported, labels))
        or is_within(_AFFINITY, at(context.stored, WORKER_AFFINITY))
    ):
        selectors[WORKER_AFFINITY] = _AFFINITY
    # Fargate and virtual nodes have taints, which the Deployments don't tolerate. Windows nodes often have none.
    is_needed = not context.existing and any(label.get(OS_LABEL) == "windows" for label in labels)
    selectors |= {path: _LINUX for path in _SELECTORS if is_needed or is_within(_LINUX, at(context.stored, path))}
    has_nfd = at(
        context.asked, "nfd.enabled", default=at(context.stored, "nfd.enabled", default=not context.cluster["has_nfd"])
    )
    return {path: value for path, value in selectors.items() if has_nfd or path.startswith("operator.")}
