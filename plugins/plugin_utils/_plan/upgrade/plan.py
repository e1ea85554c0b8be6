"""The plan of an upgrade: which hosts move, in which order, and what must come before the first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypedDict

from ....module_utils._cluster import slices
from ....module_utils._cluster.summary import Node
from ....module_utils._cluster.workloads import losses
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Failure, Finding, error, errors, warning
from ....module_utils._kube.manifests import LabelNodes
from ....module_utils._kube.steps import Result, Step
from ....module_utils._nvidia.labels import DRIVER, OPERANDS, TOOLKIT
from ....module_utils._operator.repair import is_mid_upgrade
from ..._data import at
from .. import fleet
from ..context import refusal
from ..driver import repair
from ..driver.choice import desired_driver
from ..model import HostPlan, Member, Observed, Owners, Plan
from ..operator import config_source
from . import kernel
from .baseline import baseline, wanted_toolkit
from .move import Move, Mover

# What a move puts right, or finds again when it plans the host anew.
_OF_A_HOST_THAT_MOVES = (
    Code.HOST_NOT_PREPARED,
    Code.DRIVER_LIBRARY_MISMATCH,
    Code.FABRIC_MANAGER,
    Code.GPU_LOST_ON_DAEMON_RELOAD,
)


OPERATOR_ABSENT = refusal(
    Code.OPERATOR_ABSENT,
    "The cluster has no GPU Operator, device plugin or DRA driver to prove its nodes.",
    "Run gpuready.nvidia.site.",
)


class UpgradePlan(TypedDict):
    moves: dict[str, Move]
    batches: list[list[str]]
    opens: bool  # the operator starts to supply something before the first host moves
    hook_hosts: list[str]
    hold_toolkit: list[Step[Result]]  # keeps the operator's off each node until its turn
    findings: list[Finding]


class _Planner:
    def __init__(self, observed: Observed, base: Plan, rollout: str) -> None:
        self._observed, self._base, self._rollout = observed, base, rollout
        self._existing, self._delivery = at(observed.cluster, "operator"), at(observed.cluster, "delivery.name")
        self._nodes: dict[str, Node] = {node["name"]: node for node in at(observed.cluster, "nodes", default=[])}
        self._wanted_toolkit = wanted_toolkit(observed)
        self._errors: dict[str, list[Finding]] = {}
        for finding in errors(base["findings"]):
            self._errors.setdefault(finding["subject"], []).append(finding)

    def _old_owners(self, member: Member, planned: HostPlan, node: Node | None) -> Owners:
        usual = Owners(**planned["owners"])
        if node and node["upgrade"]:
            return replace(usual, **node["upgrade"]["owners"])
        if node and self._delivery and not self._existing:
            return usual
        has_operators_toolkit = node and at(self._existing, "toolkit") and node["labels"].get(TOOLKIT) != "false"
        has_operators_driver = at(member.snapshot, "driver.origin") == "operator"
        return replace(
            usual, toolkit="operator" if has_operators_toolkit else "host", operator_has_driver=has_operators_driver
        )

    def _new_owners(self, member: Member, old: Owners, node: Node | None) -> Owners:
        asked = member.settings["gpuready_driver_owner"]
        has_driver = old.operator_has_driver if asked == "auto" else asked == "operator"
        toolkit = (self._wanted_toolkit if node else None) or old.toolkit
        if has_driver and toolkit != "operator":
            cause = "The operator's driver needs the operator's toolkit, in a cluster that this run sees."
            remedy = "Set gpuready_driver_owner to host for this host, or gpuready_toolkit_owner to operator."
            raise Failure(error(Code.OWNER_CONFLICT, member.name, cause=cause, remedy=remedy))
        if node and self._delivery == "dra" and (has_driver, toolkit) != (old.operator_has_driver, old.toolkit):
            cause, remedy = (
                "Under DRA an upgrade changes no owner.",
                "Leave gpuready_driver_owner and gpuready_toolkit_owner at auto.",
            )
            raise Failure(error(Code.SETTING_UNSUPPORTED, member.name, cause=cause, remedy=remedy))
        return replace(old, toolkit="operator" if toolkit == "operator" else "host", operator_has_driver=has_driver)

    def _obstacles(self, member: Member, node: Node | None) -> Iterator[Finding]:
        name = member.name
        if not node and at(member.snapshot, "kubernetes.is_node"):
            cause = "The host is a node, and this run doesn't see its cluster, so it can't be drained."
            yield error(Code.HOST_ONLY, name, cause=cause, remedy="Set gpuready_kubeconfig or gpuready_control_plane.")
        if not node:
            return
        if not node["is_ready"] and not node["upgrade"]:
            yield error(
                Code.NODE_NOT_READY,
                name,
                cause="Its Node isn't Ready, so it can't be drained.",
                remedy="Bring it back.",
            )
        is_kept_off = node["is_held"] or (node["labels"].get(OPERANDS) == "false" and not node["resources"])
        if is_kept_off and self._delivery and not node["upgrade"]:
            cause = (
                f"The label {OPERANDS}=false keeps NVIDIA's pods off the node, so it couldn't be put back in service."
            )
            remedy = (
                "Run gpuready.nvidia.site first, or gpuready.nvidia.uninstall if that was interrupted."
                if node["is_held"]
                else "Remove the label, or leave the host out."
            )
            yield error(Code.NODE_NOT_SELECTED, name, cause=cause, remedy=remedy)
        if is_mid_upgrade(node["labels"]) and not node["upgrade"] and node["labels"].get(DRIVER) == "true":
            cause = "The operator hasn't finished upgrading the node's driver."
            yield error(Code.UPGRADE_UNFINISHED, name, cause=cause, remedy="Let it finish, or fix the node.")
        runtime = at(member.snapshot, "runtime")
        if self._wanted_toolkit != "host" and config_source.breaks_at_restart(self._observed, node, runtime):
            remedy = "Run gpuready.nvidia.site first, which sets it or says how to."
            yield error(Code.CONTAINERD_CONFIG_VERSION, name, cause=config_source.CAUSE, remedy=remedy)
        if not member.settings["gpuready_allow_disruption"]:
            yield from losses(name, self._observed.installed.get("gpu_pods", {}).get(node["name"], []))

    def is_resumed(self, member: Member) -> bool:
        node = self._nodes.get(self._base["hosts"][member.name]["node"] or "")
        return bool(member.snapshot and (member.snapshot["upgrade"] or (node and node["upgrade"])))

    def move(self, member: Member) -> Move | None:
        planned, host = self._base["hosts"][member.name], member.snapshot
        node = self._nodes.get(planned["node"] or "")
        if node and node["upgrade"] and not node["upgrade"]["format"]:
            cause, remedy = (
                "Its Node's note of an upgrade is damaged, or from a later release.",
                "Use the release that wrote it.",
            )
            raise Failure(error(Code.UPGRADE_INTERRUPTED, member.name, cause=cause, remedy=remedy))
        is_resumed = self.is_resumed(member)
        findings = [] if is_resumed else self._errors.get(member.name, [])
        # With no driver and no error, the operator's is on its way.
        if not host or not member.has_gpu or (host["driver"]["state"] == "absent" and not is_resumed):
            if findings:
                raise Failure(*findings)
            return None
        old = self._old_owners(member, planned, node)
        is_repairable = host["driver"]["state"] == "healthy" or repair.needs_only_a_reload(host)
        if grave := [
            finding for finding in findings if finding["code"] not in _OF_A_HOST_THAT_MOVES or not is_repairable
        ]:
            raise Failure(*grave)
        mover = Mover(member, host, old, self._new_owners(member, old, node), self._rollout)
        move = mover.plan(self._on_node(node) if node else None, is_resumed=is_resumed)
        if problems := list(self._obstacles(member, node)) if move else findings:
            raise Failure(*problems)
        return move

    def _on_node(self, node: Node) -> dict[str, Any]:
        settings = self._observed.settings
        return {
            "node": node["name"],
            "namespace": at(self._existing, "namespace"),
            "is_served": bool(self._delivery),
            "has_slices": self._delivery == "dra" or not set(slices.CLASSES).isdisjoint(node["resources"]),
            "timeout": settings["gpu_upgrade_eviction_timeout"],
            "ready_timeout": settings["gpu_operator_timeout"],
            "has_mig_layout": node["labels"].get("nvidia.com/mig.config", "all-disabled") != "all-disabled",
        }

    def scope_findings(self, *, changes_toolkit_owner: bool) -> Iterator[Finding]:
        reached = {self._base["hosts"][member.name]["node"] for member in self._observed.members if member.snapshot}
        others = [name for name, node in self._nodes.items() if node["has_gpu"] and name not in reached]
        if changes_toolkit_owner and others:
            cause = (
                "The toolkit's owner changes for the whole cluster, and this run doesn't reach these GPU nodes' hosts."
            )
            yield refusal(Code.OWNER_CONFLICT, cause, "Run on the whole inventory, with host access.", others)
        if left := [name for name in others if self._nodes[name]["upgrade"]]:
            cause = "An upgrade was interrupted on these nodes, which this run leaves out."
            yield warning(
                Code.UPGRADE_INTERRUPTED, "cluster", cause=cause, remedy="Run it on them too.", evidence=left[:10]
            )


def _ignored_version(member: Member, move: Move | None) -> Iterator[Finding]:
    host = member.snapshot
    if not host or host["driver"]["origin"] != "operator" or (move and move["forward"]["loads"]):
        return
    if not desired_driver(member.name, host, member.settings).are_met_by(host["driver"]["version"], None):
        cause = "The nvidia_driver variables have no say over the operator's driver."
        remedy = "Give driver.version in gpu_operator_values, or a version in gpu_operator_drivers."
        yield warning(Code.DRIVER_VERSION_DIFFERS, member.name, cause=cause, remedy=remedy)


def lacks_operator(observed: Observed, base: Plan) -> bool:
    has_nodes = base["cluster"] or any(host_plan["node"] for host_plan in base["hosts"].values())
    return bool(has_nodes) and not at(observed.cluster, "delivery")


def plan(observed: Observed, base: Plan, rollout: str) -> UpgradePlan:
    """`base` is the ordinary plan of the baseline. `rollout` tells this run from any other."""
    planner, new = _Planner(observed, base, rollout), baseline(observed).new_owners
    opens, has_toolkit = bool(new and new.toolkit == "operator"), at(observed.cluster, "operator.toolkit")
    stops_toolkit = bool(has_toolkit) and wanted_toolkit(observed) == "host"
    starts_toolkit = opens and not has_toolkit
    findings = list(planner.scope_findings(changes_toolkit_owner=starts_toolkit or stops_toolkit))
    moves: dict[str, Move] = {}
    members = [member for member in observed.members if member.name in base["hosts"] and not errors(findings)]
    # A GPUCluster is installed only on drivers that are new enough, so for that the upgrade comes first.
    if lacks_operator(observed, base) and observed.settings["gpuready_delivery"] != "dra":
        # site refuses a host in the middle of an upgrade, so only this can finish it.
        members = [member for member in members if planner.is_resumed(member)]
        findings += [] if members else [OPERATOR_ABSENT]
    for member in members:
        try:
            move = planner.move(member)
        except Failure as failure:
            findings += failure.findings
        else:
            findings += [*_ignored_version(member, move), *kernel.left_alone(member)]
            moves |= {member.name: move} if move else {}
    nodes = {name: node for name in moves if (node := base["hosts"][name]["node"])}
    resumed = [name for name, move in moves.items() if move["is_resumed"]]
    held = {node: {"labels": {TOOLKIT: "false"}} for node in nodes.values() if starts_toolkit}
    return {
        "moves": moves,
        "batches": [*([resumed] if resumed else []), *fleet.batches(observed, nodes, moves.keys() - resumed)],
        "opens": opens,
        "hook_hosts": list(nodes) if starts_toolkit else [],
        "hold_toolkit": [LabelNodes(held)] if held else [],
        "findings": findings,
    }


def _moving(host_plan: HostPlan, move: Move, turn: int) -> HostPlan:
    transition = move["forward"]
    driver = transition["driver"] or (None if transition["on_host"]["unloads"] else host_plan["driver"])
    steps = [*move["steps"], f"in batch {turn}"]
    return {**host_plan, "driver": driver, "owners": transition["owners"], "steps": steps, "refusals": []}


def as_shown(base: Plan, upgrade: UpgradePlan) -> Plan:
    """The ordinary plan with each moving host's steps and findings in place of its own."""
    moves = upgrade["moves"]
    turns = {name: number for number, batch in enumerate(upgrade["batches"], 1) for name in batch}
    hosts: dict[str, HostPlan] = {
        name: _moving(host_plan, moves[name], turns[name]) if name in moves else host_plan
        for name, host_plan in base["hosts"].items()
    }
    standing = [finding for finding in base["findings"] if finding["subject"] not in moves]
    return {**base, "hosts": hosts, "findings": [*standing, *upgrade["findings"]]}
