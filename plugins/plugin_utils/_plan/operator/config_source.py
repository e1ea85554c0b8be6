"""A running toolkit, and the nodes whose containerd needs RUNTIME_CONFIG_SOURCE=file to survive its next start.

Those are the nodes that join, and the ones in service whose containerd was upgraded under the toolkit.
"""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding, error, warning
from ....module_utils._host.runtime.model import Runtime
from ....module_utils._nvidia.isolation import variable
from ..._data import at
from ..context import refusal
from ..model import Observed
from . import toolkit_env
from .context import OperatorContext
from .toolkit_env import SOURCE

CAUSE = f"Without {SOURCE}=file, the operator's toolkit writes a drop-in that breaks containerd when it next starts."


def runtime_of(context: OperatorContext, node: Node) -> Runtime | None:
    member = context.members.get(node["name"])
    return member.snapshot["runtime"] if member and member.snapshot else None


def in_force(observed: Observed) -> str | None:
    in_policy, in_release = at(observed.installed, "policy.spec.toolkit"), at(observed.release, "values.toolkit")
    return variable(in_policy, SOURCE) or variable(in_release, SOURCE)


def uses_nri(observed: Observed) -> bool:
    """The toolkit then leaves containerd alone."""
    is_on = at(observed.installed, "policy.spec.cdi.nriPluginEnabled")
    return bool(at(observed.settings["gpu_operator_values"], "cdi.nriPluginEnabled", default=is_on))


def _asked(observed: Observed) -> str | None:
    return variable(observed.settings["gpu_operator_values"].get("toolkit"), SOURCE)


def _starts_from_dump(observed: Observed) -> bool:
    is_chosen = in_force(observed) or uses_nri(observed) or _asked(observed) not in (None, "file")
    return bool(at(observed.cluster, "operator.toolkit")) and not is_chosen


def breaks_at_restart(observed: Observed, node: Node, runtime: Runtime | None) -> bool:
    """Whether a restart of the node's toolkit pod, as it is configured now, harms a containerd that was examined."""
    if not runtime or not _starts_from_dump(observed):
        return False
    return toolkit_env.needs(node, runtime, observed.installed_version or "").may_have_older_root


def joining(context: OperatorContext) -> list[str]:
    """The nodes to keep the toolkit off until it has that variable."""
    if context.owners.toolkit != "operator" or not _starts_from_dump(context.observed):
        return []
    # Without host access, a node like one that works is taken to have the same config.
    working = {(node["runtime"], node["os_image"]) for node in context.nodes if node["stage"] == "ready"}
    return [
        node["name"]
        for node in context.own_nodes
        if node["stage"] != "ready"
        and (runtime_of(context, node) or (context.is_ours and (node["runtime"], node["os_image"]) not in working))
        and toolkit_env.needs(node, runtime_of(context, node), context.version).may_have_older_root
    ]


def _in_service(context: OperatorContext) -> list[str]:
    return [
        node["name"]
        for node in context.own_nodes
        if context.owners.toolkit == "operator"
        and node["stage"] == "ready"
        and breaks_at_restart(context.observed, node, runtime_of(context, node))
    ]


def _why_not_ours_to_set(context: OperatorContext) -> str | None:
    if not context.is_ours and not _asked(context.observed):
        return "Give toolkit.env that in gpu_operator_values."
    return "Run without --limit, which sets it." if context.is_limited else None


def _why_roots_are_unfit(context: OperatorContext) -> str | None:
    needs = (toolkit_env.needs(node, runtime_of(context, node), context.version) for node in context.own_nodes)
    unfit = next((node_needs for node_needs in needs if node_needs.root_lacks), None)
    return f"Give containerd's root config on {unfit.node} {unfit.root_lacks}. Then run again." if unfit else None


def obstacle(context: OperatorContext) -> str | None:
    """The remedy, where nodes in service need the variable and this run can't set it."""
    return (_why_not_ours_to_set(context) or _why_roots_are_unfit(context)) if _in_service(context) else None


def is_needed(context: OperatorContext) -> bool:
    return bool(joining(context) or (_in_service(context) and not _why_roots_are_unfit(context)))


def findings(context: OperatorContext, *, changes_operator: bool) -> Iterator[Finding]:
    if (nodes := joining(context)) and (remedy := _why_not_ours_to_set(context)):
        hold = "Until then, label these nodes nvidia.com/gpu.deploy.operands=false."
        yield refusal(Code.CONTAINERD_CONFIG_VERSION, CAUSE, f"{remedy} {hold}", nodes)
    elif remedy := obstacle(context):
        yield (error if changes_operator else warning)(
            Code.CONTAINERD_CONFIG_VERSION, "cluster", cause=CAUSE, remedy=remedy, evidence=_in_service(context)[:10]
        )
