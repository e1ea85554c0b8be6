"""Keeping a MIG layout that the operator didn't make.

The operator labels each new MIG-capable node all-disabled, and its MIG manager then removes the node's instances. With
migManager.config.default empty it sets no label, and the MIG manager leaves a node without one alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._cluster.stages import MIG_LAYOUT
from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding, error
from ..._data import at
from .context import OperatorContext
from .mig import DISABLED

DEFAULT_LAYOUT, _ENABLED = "migManager.config.default", "migManager.enabled"
_FIRST_CHART_THAT_QUOTES = (25, 10)
_NO_LAYOUT = ("", '""')


def has_mig(context: OperatorContext, node: Node) -> bool:
    """As far as can be seen. Another plugin may offer instances under the name of whole GPUs."""
    member = context.members.get(node["name"])
    if host := member and member.snapshot:
        return host["driver"]["has_mig"] or any(gpu["mig"] == "enabled" for gpu in host["gpus"])
    by_name = any(name.startswith("nvidia.com/mig-") for name in (*node["resources"], *node["labels"]))
    return by_name or "-MIG-" in node["labels"].get("nvidia.com/gpu.product", "")


def is_unmanaged(context: OperatorContext, node: Node) -> bool:
    """Whether it has a layout that no label asks for."""
    return MIG_LAYOUT not in node["labels"] and has_mig(context, node)


def _may_be_leftover(context: OperatorContext, node: Node) -> bool:
    """A host that offers nothing may only have been left in MIG mode, so its owner is asked."""
    member = context.members.get(node["name"])
    return bool(member and member.snapshot) and not node["resources"] and is_unmanaged(context, node)


def _runs_manager(spec: dict[str, Any]) -> bool:
    return bool(spec) and at(spec, _ENABLED) is not False


def _starts_manager(context: OperatorContext) -> bool:
    """A value that is gone from the whole inventory goes from our release too."""
    kept = (
        at(context.policy, _ENABLED, default=True) if context.observed.scope.is_partial or not context.is_ours else True
    )
    return not _runs_manager(context.policy) and bool(at(context.asked, _ENABLED, default=kept))


def values(context: OperatorContext) -> dict[str, str]:
    """Set before the MIG manager first runs, and then kept: a node may join with a layout before any run sees it."""
    if not context.is_ours or not (_starts_manager(context) or at(context.stored, DEFAULT_LAYOUT) in _NO_LAYOUT):
        return {}
    # An older chart would render "" as null, which the CRD then turns into all-disabled.
    return {DEFAULT_LAYOUT: "" if context.is_openshift or context.is_at_least(_FIRST_CHART_THAT_QUOTES) else '""'}


def _is_doomed(context: OperatorContext, node: Node) -> bool:
    is_running = _runs_manager(context.policy)
    if not has_mig(context, node) or not (is_running or _starts_manager(context)):
        return False
    if MIG_LAYOUT in node["labels"]:
        return node["labels"][MIG_LAYOUT] == DISABLED and not is_running
    if is_running:
        # Hosts are prepared before Helm runs, so the values that the operator has now count too.
        return DISABLED in (at(context.policy, DEFAULT_LAYOUT), at(context.asked, DEFAULT_LAYOUT))
    usual = at(context.stored, DEFAULT_LAYOUT)
    usual = usual if _may_be_leftover(context, node) else values(context).get(DEFAULT_LAYOUT, usual)
    return at(context.asked, DEFAULT_LAYOUT, default=usual) not in _NO_LAYOUT


def refusals(context: OperatorContext) -> Iterator[Finding]:
    for node in (node for node in context.nodes if _is_doomed(context, node)):
        member = context.members.get(node["name"])
        if member and member.settings["gpu_operator_mig_layout"] and member.settings["gpuready_allow_disruption"]:
            continue
        if MIG_LAYOUT in node["labels"]:
            keep = f"remove its label {MIG_LAYOUT}"
        else:
            keep = f'give the value {DEFAULT_LAYOUT}: ""'
            keep += ", first in a run without this host in the inventory" if _runs_manager(context.policy) else ""
        yield error(
            Code.DRIVER_IN_USE,
            node["name"],
            cause="The node has a MIG layout that the operator didn't make, and that its MIG manager may erase.",
            remedy=f"To keep it, {keep}. To replace it, set gpu_operator_mig_layout and gpuready_allow_disruption.",
        )
