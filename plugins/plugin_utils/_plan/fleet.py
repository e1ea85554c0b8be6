"""The whole plan, as a pure function of what was observed."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from ...module_utils._diagnosis.finding import Finding, error, errors, warning
from . import cluster, host
from .membership import nodes_of
from .model import PARTS, HostPlan, Member, Observed, Owners, Plan
from .operator import OperatorPlan


def _scope_findings(observed: Observed, nodes: dict[str, str], parts: Collection[str]) -> Iterator[Finding]:
    with_gpu = [member.name for member in observed.members if member.has_gpu]
    if not with_gpu and any(member.snapshot is None for member in observed.members):
        return  # the GPUs may be in the hosts that couldn't be examined, whose own findings say why
    if observed.cluster and not nodes:
        seen = [f"GPU hosts: {cluster.names(with_gpu) or 'none'}"]
        seen.append(f"nodes: {cluster.names([node['name'] for node in observed.cluster['nodes']]) or 'none'}")
        cause = "None of the inventory's GPU hosts is a node of the kubeconfig's cluster."
        remedy = "Set gpuready_kubeconfig, or gpuready_context, to the cluster that they belong to."
        yield error("wrong-cluster", "cluster", cause=cause, remedy=remedy, evidence=seen)
    elif not with_gpu:
        remedy = "Check gpuready_hosts and --limit. In a virtual machine, check that the GPU is passed through."
        yield warning("no-gpu-found", "inventory", cause="No host has an NVIDIA GPU to use.", remedy=remedy)
    elif not observed.cluster and "operator" in parts:
        cause = "There is no kubeconfig, so this run can only prepare hosts, and proves no pod."
        remedy = "For the rest, add a control-plane host to the inventory, or set gpuready_kubeconfig."
        has_host_work = len(parts) > 1 and observed.settings["gpuready_toolkit_owner"] != "operator"
        yield (warning if has_host_work else error)("host-only", "inventory", cause=cause, remedy=remedy)


def _with_membership(member: Member, nodes: dict[str, str]) -> Member:
    """Another cluster's node may have an operator that owns its toolkit, so it isn't ours to change."""
    if not member.snapshot or not member.snapshot["kubernetes"]["is_node"] or member.name in nodes:
        return member
    cause, remedy = "The host is a node of some other cluster.", "Run once for each cluster, with --limit."
    stranger = error("node-not-in-cluster", member.name, cause=cause, remedy=remedy)
    return replace(member, findings=[*member.findings, stranger])


def _nodes(observed: Observed) -> dict[str, str]:
    if observed.nodes or not observed.cluster:
        return observed.nodes
    return nodes_of([each for each in observed.members if each.has_gpu], observed.cluster["nodes"])


def _refused(findings: list[Finding]) -> Plan:
    return {"hosts": {}, "cluster": None, "hosts_pending": False, "refused": True, "findings": findings}


def plan(observed: Observed, parts: Collection[str] = PARTS) -> Plan:
    if errors(observed.findings):
        return _refused(observed.findings)
    nodes = _nodes(observed)
    operator = OperatorPlan(observed, observed.cluster, list(nodes.values())) if observed.cluster and nodes else None
    findings = [*observed.findings, *_scope_findings(observed, nodes, parts)]
    findings += operator.findings() if operator else []
    if errors(findings):
        return _refused(findings)

    without_cluster = Owners("operator" if observed.settings["gpuready_toolkit_owner"] == "operator" else "host")
    hosts: dict[str, HostPlan] = {}
    fingerprints: dict[str, str] = {}
    for member in observed.members:
        node = nodes.get(member.name)
        owners = operator.owners if operator and node else without_cluster
        planned, found = host.plan(_with_membership(member, nodes) if operator else member, owners, node, parts)
        hosts[member.name] = planned
        findings += observed.failures.get(member.name, found)
        if node and member.snapshot and not planned["refusals"] and not planned["reboot_due"]:
            fingerprints[node] = "" if planned["steps"] else host.fingerprint(member.snapshot)

    in_cluster = None
    if observed.cluster and operator and fingerprints:
        lead = next(name for name, node in nodes.items() if node in fingerprints)
        in_cluster = cluster.plan(observed.cluster, operator, observed.settings, fingerprints, lead)
    return {
        "hosts": hosts,
        "cluster": in_cluster,
        "hosts_pending": bool(observed.failures) or any(each["steps"] for each in hosts.values()),
        "refused": False,
        "findings": findings,
    }
