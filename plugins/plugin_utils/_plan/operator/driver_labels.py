"""Keeping the operator's driver off the nodes that have their own.

v26.7.0 erases the label that says so from a node that it hasn't yet marked as having a GPU, and then sets it to true.
So such a node is first held, by a label that keeps every operand off. Once it is marked, one patch swaps the two.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ....module_utils._cluster.slim import HOLD_ANNOTATION
from ....module_utils._cluster.summary import Node
from ....module_utils._core import formats
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding, names
from ....module_utils._kube.manifests import LabelNodes
from ....module_utils._nvidia.labels import DEPLOY, OPERANDS, PRESENT
from ....module_utils._rollout.nodes import is_paused
from ..._data import deep_merge
from .. import consent, prerequisites
from ..context import ClusterChanges, refusal
from ..ownership import DEPLOY_DRIVER, OPTED_OUT
from . import config_source
from .context import OperatorContext

_HOLD = {"labels": {OPERANDS: "false"}, "annotations": {HOLD_ANNOTATION: formats.NODE_HOLD.dumps()}}


@dataclass
class DriverLabels(ClusterChanges):
    """Its step holds the nodes. Both patches are by node."""

    hold: dict[str, Any] = field(default_factory=dict)
    release: dict[str, Any] = field(default_factory=dict)  # once the operator has marked them


def _release(value: str) -> dict[str, Any]:
    return {"labels": {OPERANDS: None, DEPLOY_DRIVER: value}, "annotations": {HOLD_ANNOTATION: None}}


def is_left_out(node: Node) -> bool:
    """By someone else, on purpose."""
    return node["labels"].get(OPERANDS) == "false" and not node["is_held"]


def _contradicted(context: OperatorContext) -> list[Finding]:
    """A host would refuse this itself. Without one to ask, the label of a node in service tells who has its driver."""
    served = (node for node in context.own_nodes if node["resources"] and context.members[node["name"]].is_node_only)
    labelled = [
        node
        for node in served
        if context.existing and context.owners.operator_has_driver and DEPLOY_DRIVER in node["labels"]
    ]
    wrong = [
        node["name"]
        for node in labelled
        if context.node_owners[node["name"]].operator_has_driver == (node["labels"][DEPLOY_DRIVER] in OPTED_OUT)
    ]
    cause = "gpuready_driver_owner names the other owner than these nodes' drivers have."
    return (
        [
            refusal(
                Code.OWNER_CONFLICT,
                cause,
                "Leave it at auto. A change of owner takes gpuready.nvidia.upgrade, and host access.",
                wrong,
            )
        ]
        if wrong
        else []
    )


def _stale_labels(context: OperatorContext) -> dict[str, dict[str, None]]:
    """Paused by a driver pod, on a node that has none any more to lift that. The operator sets a missing label."""
    stale = {}
    for node in (node for node in context.own_nodes if not node["upgrade"]):
        paused = [name for name, value in node["labels"].items() if name.startswith(DEPLOY) and is_paused(value)]
        if paused and not (context.existing and context.node_owners[node["name"]].operator_has_driver):
            stale[node["name"]] = dict.fromkeys(paused)
    return stale


def plan(context: OperatorContext) -> DriverLabels:
    first: dict[str, Any] = {}
    then: dict[str, Any] = {}
    endangered = config_source.joining(context)
    for node in (node for node in context.own_nodes if not is_left_out(node)):
        name, is_out = node["name"], node["labels"].get(DEPLOY_DRIVER) in OPTED_OUT
        wants_driver = context.node_owners[name].operator_has_driver
        is_marked = context.existing and node["labels"].get(PRESENT) == "true"
        if node["is_held"]:
            then[name] = _release(str(wants_driver).lower())
        elif name in endangered:
            first[name], then[name] = _HOLD, _release(str(wants_driver).lower())
        elif not context.owners.operator_has_driver or (wants_driver != is_out and (wants_driver or is_marked)):
            continue
        elif is_marked and not wants_driver:
            first[name] = {"labels": {DEPLOY_DRIVER: "false"}}
        else:
            # One that opts back in too: only this makes the operator look for its pool again.
            first[name], then[name] = _HOLD, _release(str(wants_driver).lower())
    own = [name for name in {**first, **then} if not context.node_owners[name].operator_has_driver]
    others = [name for name in then if name not in own]
    stale, findings = _stale_labels(context), _contradicted(context)
    if unasked := [name for name in stale if not consent.may_repair(context.members[name].settings)]:
        cause = "An upgrade of the operator's driver has left labels that keep its pods off these nodes."
        findings.append(refusal(Code.STALE_NODE_STATE, cause, f"Set {consent.REPAIR} to have them removed.", unasked))
    lines = {
        "keep the operator's driver off {}": own,
        "let the operator's driver onto {}": others,
        "hold {} until the toolkit has RUNTIME_CONFIG_SOURCE=file": endangered,
        "remove the stale labels of {}": list(stale),
    }
    summary = [line.format(names(nodes)) for line, nodes in lines.items() if nodes]
    hold = deep_merge(
        {name: {"labels": labels} for name, labels in stale.items()}, prerequisites.original_labels(context), first
    )
    # A node that is down stays held, as the operator may not have marked it.
    up = {node["name"] for node in context.own_nodes if node["is_ready"]}
    return DriverLabels(
        steps=[LabelNodes(hold, summary)] if hold or summary else [],
        findings=findings,
        hold=hold,
        release={name: patch for name, patch in then.items() if name in up},
    )
