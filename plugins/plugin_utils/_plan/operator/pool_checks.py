"""NVIDIADrivers held against the real nodes, with the labels that those are about to get."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding
from ....module_utils._kube.objects import Object, taint_text, untolerated
from ....module_utils._nvidia.labels import OS_LABELS, PCI_LABELS, PRESENT, is_examined
from .. import ownership
from ..context import refusal
from . import driver_labels, tolerations
from .context import OperatorContext

_ALWAYS_TOLERATED = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}


def _coming_labels(context: OperatorContext, node: Node) -> dict[str, str]:
    labels = {ownership.DEPLOY_DRIVER: "true", PCI_LABELS[0]: "true", **node["labels"], PRESENT: "true"}
    if member := context.members.get(node["name"]):
        labels[ownership.DEPLOY_DRIVER] = str(context.node_owners[node["name"]].operator_has_driver).lower()
        machine = member.snapshot and member.snapshot["machine"]
        labels |= dict(zip(OS_LABELS, (machine["os"], machine["os_version"]))) if machine else {}
    return {**labels, ownership.DEPLOY_DRIVER: "false"} if driver_labels.is_left_out(node) else labels


def wants_driver(context: OperatorContext, node: Node) -> bool:
    return _coming_labels(context, node)[ownership.DEPLOY_DRIVER] not in ownership.OPTED_OUT


def owners_of(context: OperatorContext, specs: dict[str, Object], node: Node) -> list[str]:
    labels = _coming_labels(context, node).items()
    matching = [name for name, spec in specs.items() if (spec.get("nodeSelector") or {}).items() <= labels]
    return [name for name in matching if not specs[name].get("default")] or matching


def served_by(context: OperatorContext, specs: dict[str, Object], chosen: Collection[str]) -> list[Node]:
    return [
        node
        for node in context.nodes
        if wants_driver(context, node) and any(name in chosen for name in owners_of(context, specs, node))
    ]


def _can_be_told(context: OperatorContext, specs: dict[str, Object]) -> bool:
    """A selector may name any of NFD's labels, and NFD may have yet to run. The next round checks again."""
    known = {*OS_LABELS, PCI_LABELS[0]} if all(member.snapshot for member in context.members.values()) else set()
    selected = {key for spec in specs.values() for key in spec.get("nodeSelector") or {}} - known
    has_seen_all = (
        bool(context.members) and not context.observed.scope.is_partial and not context.observed.has_unseen_nodes
    )
    if not context.existing and not has_seen_all:
        return False
    return all(is_examined(node["labels"]) for node in context.nodes) or not any(
        key.startswith("feature.node.kubernetes.io/") for key in selected
    )


def _of_pool(context: OperatorContext, name: str, spec: Object, nodes: list[Node]) -> Iterator[Finding]:
    by_system: dict[str, list[Node]] = {}
    for node in nodes:
        by_system.setdefault(context.system_of(node), []).append(node)
    for system, pool in by_system.items():
        if not any(wants_driver(context, node) for node in pool):
            cause = f"Every {system} node of NVIDIADriver {name} has its own driver, so the operator would delete and recreate the DaemonSet without end."
            remedy = f'Add {ownership.DEPLOY_DRIVER}: "true" to its nodeSelector. For the chart\'s own, set driver.nvidiaDriverCRD.deployDefaultCR to false.'
            yield refusal(Code.NVIDIADRIVER_DAEMONSET_LOOP, cause, remedy, [node["name"] for node in pool])
    allowed = [_ALWAYS_TOLERATED, *(spec.get("tolerations") or [])]
    tainted = [
        f"{node['name']}: {taint_text(taint)}"
        for node in nodes
        if wants_driver(context, node)
        for taint in untolerated(tolerations.lasting(node), allowed)
    ]
    if tainted:
        remedy = "Add the tolerations to its spec, or give it none, so that it takes the operands'."
        yield refusal(
            Code.TAINT_NOT_TOLERATED, f"NVIDIADriver {name} doesn't tolerate the taints of its nodes.", remedy, tainted
        )


def findings(context: OperatorContext, specs: dict[str, Object], new: list[str]) -> Iterator[Finding]:
    """Only a `new` one must have nodes: an old one's may be scaled to none."""
    owners = {node["name"]: owners_of(context, specs, node) for node in context.nodes}
    if overlaps := [f"{node}: {', '.join(names)}" for node, names in owners.items() if len(names) > 1]:
        cause = "More than one NVIDIADriver selects these nodes, so the operator would serve none."
        yield refusal(Code.NVIDIADRIVER_CONFLICT, cause, "Make their node selectors disjoint.", overlaps)
    if not _can_be_told(context, specs):
        return
    for name, spec in specs.items():
        nodes = [node for node in context.nodes if name in owners[node["name"]]]
        yield from _of_pool(context, name, spec, nodes)
        if not nodes and name in new and not spec.get("default"):
            selector = [f"{key}={value}" for key, value in (spec.get("nodeSelector") or {}).items()]
            remedy = "Label its nodes, or correct its nodeSelector. The labels of GPU Feature Discovery come only after a driver."
            yield refusal(Code.NVIDIADRIVER_EMPTY, f"NVIDIADriver {name} selects no GPU node.", remedy, selector)
    if bare := [
        node["name"]
        for node in (context.own_nodes if context.is_limited else context.nodes)
        if wants_driver(context, node) and not owners[node["name"]]
    ]:
        remedy = "Widen a nodeSelector, or set gpuready_driver_owner to host for them."
        yield refusal(
            Code.NVIDIADRIVER_MISSING,
            "No NVIDIADriver selects these nodes, and they have no driver of their own.",
            remedy,
            bare,
        )
