"""The plan of an uninstall. It is made again after each stage, so what is left of it at the end has failed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypedDict

from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Failure, Finding, error, errors
from ....module_utils._host.rules.rollout import unfinished
from ....module_utils._host.runtime.model import HANDLER
from ....module_utils._rollout.traces import Traces
from ..._data import at
from .. import delivery_choice, fleet
from ..membership import nodes_of, with_boards_marked, with_nodes_for_hosts
from ..model import Member, Observed
from . import cluster, host
from .cluster import ClusterRemoval
from .host import HostRemoval


class UninstallPlan(TypedDict):
    hosts: dict[str, HostRemoval]
    placed: dict[str, str]  # each GPU host's node
    nodes: dict[str, str]  # by host; those that stop offering GPUs
    cluster: ClusterRemoval | None
    batches: list[list[str]]
    findings: list[Finding]


def _check(member: Member, *, is_mid_upgrade: bool) -> None:
    if not member.snapshot and errors(member.findings):
        raise Failure(*errors(member.findings))
    if is_mid_upgrade or at(member.snapshot, "upgrade"):
        raise Failure(unfinished(member.name))


def _busy_nodes(observed: Observed, leaving: dict[str, str]) -> Iterator[Finding]:
    for member in (member for member in observed.members if not member.settings["gpuready_allow_disruption"]):
        if pods := observed.installed.get("gpu_pods", {}).get(leaving.get(member.name, "")):
            cause, remedy = (
                "These pods have its GPUs.",
                "Stop them, or set gpuready_allow_disruption to have them deleted.",
            )
            evidence = [pod["name"] for pod in pods[:10]]
            yield error(Code.DRIVER_IN_USE, member.name, cause=cause, remedy=remedy, evidence=evidence)


def _under_others(observed: Observed, losing: dict[str, Node]) -> Iterator[Finding]:
    """No label takes someone else's plugin or DRA driver off a node."""
    for member in (member for member in observed.members if not member.settings["gpuready_allow_disruption"]):
        if running := at(losing.get(member.name), "suppliers"):
            cause = "These hand out the node's GPUs and hold its driver open, and the collection didn't install them."
            remedy = (
                "Take them and the GPU pods off the node first, or set gpuready_allow_disruption to have them ended."
            )
            yield error(Code.DRIVER_IN_USE, member.name, cause=cause, remedy=remedy, evidence=running)


def plan(given: Observed, traces: Traces | None) -> UninstallPlan:
    observed = with_nodes_for_hosts(with_boards_marked(given))
    known = {node["name"]: node for node in at(observed.cluster, "nodes", default=[])}
    placed = nodes_of(observed.members, list(known.values()))
    nodes = {
        member.name: placed[member.name] for member in observed.members if member.has_gpu and member.name in placed
    }
    findings = list(observed.findings)
    if known and not placed and not observed.scope.is_cluster_only:
        findings.append(fleet.wrong_cluster(observed))
    findings += delivery_choice.conflicts(observed)
    remover = (
        cluster.Remover(observed, observed.cluster, traces, list(nodes.values()))
        if observed.cluster and traces
        else None
    )
    runtime_class = (
        at(observed.cluster, "operator.runtime_class") or at(observed.cluster, "delivery.runtime_class") or HANDLER
    )
    handler = at(observed.cluster, "runtime_classes", default={}).get(runtime_class, HANDLER)

    hosts = {member.name: host.nothing() for member in observed.members}
    for member in observed.members:
        is_node = member.name in placed
        try:
            _check(member, is_mid_upgrade=is_node and bool(known[placed[member.name]]["upgrade"]))
            if member.snapshot and not member.snapshot["machine"]["immutable"]:
                loses = bool(is_node and remover and remover.is_ours)
                hosts[member.name] = host.plan(member, member.snapshot, handler, is_node=is_node, loses_operator=loses)
        except Failure as failure:
            findings += failure.findings

    changing = [name for name, host_plan in hosts.items() if host_plan["steps"]]
    of_nodes = {nodes[name] for name in changing if name in nodes and hosts[name]["takes_gpus"]}
    in_cluster = remover.plan(of_nodes) if remover else None
    going = in_cluster.nodes if in_cluster else []
    losing = {name: known[node] for name, node in nodes.items() if node in of_nodes and node not in going}
    findings += _under_others(observed, losing)
    leaving = {name: node for name, node in nodes.items() if node in going}
    return {
        "hosts": hosts,
        "placed": nodes,
        "nodes": leaving,
        "cluster": in_cluster,
        "batches": fleet.batches(observed, placed, changing),
        "findings": [*findings, *_busy_nodes(observed, leaving), *(remover.findings() if remover else [])],
    }
