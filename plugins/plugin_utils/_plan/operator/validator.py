"""The validator's CUDA sample, which never passes on a GPU that its CUDA release has dropped."""

from __future__ import annotations

from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import names, warning
from ..._data import at
from ..context import ClusterChanges
from .context import OperatorContext
from .releases import Span

ENV = "validator.cuda.env"
_NO_SAMPLE = {"name": "WITH_WORKLOAD", "value": "false"}
_WITH_CUDA_13 = Span(first=(26, 7), gone=(26, 7, 1))
# The releases whose sample has no code for a generation.
_DROPPED_BY = {
    "kepler": Span(first=(25, 10)),
    **dict.fromkeys(("maxwell", "pascal", "volta"), _WITH_CUDA_13),
}


def _unfit(context: OperatorContext) -> list[Node]:
    dropped = {name for name, span in _DROPPED_BY.items() if context.version in span}
    return [
        node for node in context.nodes if dropped & {generation.name for generation in context.generations_of(node)}
    ]


def is_stuck(context: OperatorContext) -> bool:
    """Whether a node of this run waits for the sample to be skipped."""
    return any(node["name"] in context.members and node["stage"] != "ready" for node in _unfit(context))


def plan(context: OperatorContext) -> ClusterChanges:
    unfit = _unfit(context)
    # It outlasts a pool that is scaled to none, until an upgrade brings a sample that runs there.
    is_off = _NO_SAMPLE in at(context.stored, ENV, default=[])
    is_kept = is_off and context.is_ours and (unfit or context.version in _WITH_CUDA_13)
    # A node that passes the running validator, or does without it, needs nothing.
    is_new = not context.existing or context.is_upgrading
    if not is_kept and not any(is_new or node["stage"] != "ready" for node in unfit):
        return ClusterChanges()
    where = names([node["name"] for node in unfit]) or "older nodes"
    cause = f"The CUDA sample of GPU Operator {context.version} can't run on the GPUs of {where}, so the validator skips it on every node."
    remedy = "For Maxwell, Pascal and Volta GPUs, set gpu_operator_version to v26.7.2 or later."
    return ClusterChanges(
        {ENV: [_NO_SAMPLE]}, findings=[warning(Code.CUDA_VALIDATION_SKIPPED, "cluster", cause=cause, remedy=remedy)]
    )
