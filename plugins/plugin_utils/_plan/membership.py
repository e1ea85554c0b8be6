"""Which Node each host is. Names alone won't do: every cluster has a gpu-1, and cloned VMs share a machine id."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...module_utils._cluster.stages import is_for_containers
from ...module_utils._cluster.summary import Node
from ...module_utils._core.codes import Code
from ...module_utils._core.findings import Finding, error, warning
from .._data import at
from .model import Member, Observed
from .operator.driver_labels import is_left_out
from .operator.platforms import shows_a_gpu
from .settings import is_for_the_whole_run, overridden


def short_name(name: str) -> str:
    return name.lower().partition(".")[0]


def _contradicts(node: Node, boot_id: str, machine_id: str) -> bool:
    if node["machine_id"] and machine_id and node["machine_id"] != machine_id:
        return True
    # A Node keeps the id of its last boot while its kubelet is down. A Ready one with another id is another machine.
    return bool(node["is_ready"] and node["boot_id"] and boot_id and node["boot_id"] != boot_id)


def _by_short_name(nodes: list[Node]) -> dict[str, list[Node]]:
    index: dict[str, list[Node]] = {}
    for node in nodes:
        index.setdefault(short_name(node["name"]), []).append(node)
    return index


def _namesakes(member: Member, by_name: dict[str, list[Node]]) -> list[Node]:
    """The one Node of a host that can't be asked who it is, or none."""
    named = by_name.get(short_name(member.name), [])
    return [node for node in named if node["name"] == member.name] or (named if len(named) == 1 else [])


def is_for_vms(observed: Observed, node: Node) -> bool:
    """Under the values that the operator is to have."""
    in_force = at(observed.installed, "policy.spec.sandboxWorkloads", default={})
    asked = at(observed.settings["gpu_operator_values"], "sandboxWorkloads", default={})
    return not is_for_containers(node["labels"], {**in_force, **asked} if isinstance(asked, dict) else in_force)


def with_nodes_for_hosts(observed: Observed) -> Observed:
    """Without host access, a Node stands for its host. A cluster-only run has a member for each that has a GPU."""
    if not observed.cluster or not observed.has_unseen_nodes:
        return observed
    nodes, by_name = observed.cluster["nodes"], _by_short_name(observed.cluster["nodes"])

    def described(member: Member) -> Member:
        if not member.is_node_only:
            return member
        for node in _namesakes(member, by_name):
            return replace(
                member,
                node_shows_gpu=shows_a_gpu(node) and not is_left_out(node) and not is_for_vms(observed, node),
                boot_id=node["boot_id"],
            )
        cause, remedy = "No Node has this host's name.", "Without host access, name each host as its Node is named."
        return replace(member, findings=[error(Code.NODE_NOT_IN_CLUSTER, member.name, cause=cause, remedy=remedy)])

    if observed.scope.is_cluster_only:
        # While no GPU node is known, the settings of a host count as the run's.
        own = {name: value for name, value in observed.members[0].settings.items() if not is_for_the_whole_run(name)}
        everyone = (
            described(Member(node["name"], observed.members[0].settings, None, is_node_only=True)) for node in nodes
        )
        return replace(
            observed,
            members=[member for member in everyone if member.has_gpu],
            settings=overridden(observed.settings, own),
        )
    return replace(observed, members=[described(member) for member in observed.members])


def nodes_of(members: Iterable[Member], nodes: list[Node]) -> dict[str, str]:
    """The Node's name for each host that has one."""
    by_boot: dict[str, list[Node]] = {}
    by_name = _by_short_name(nodes)
    for node in nodes:
        by_boot.setdefault(node["boot_id"], []).append(node)

    matched = {}
    for member in members:
        if not member.snapshot:
            if member.is_node_only and (named := _namesakes(member, by_name)):
                matched[member.name] = named[0]["name"]
            continue
        machine = member.snapshot["machine"]
        same_boot = by_boot.get(machine["boot_id"], []) if machine["boot_id"] else []
        named = by_name.get(short_name(machine["hostname"])) or by_name.get(short_name(member.name), [])
        # A host that no kubelet runs on can only be a namesake, or a clone, of a node.
        named = named if member.snapshot["kubernetes"]["distribution"] else []
        for candidates in (same_boot, named):
            fitting = [
                candidate
                for candidate in candidates
                if not _contradicts(candidate, machine["boot_id"], machine["machine_id"])
            ]
            if len(fitting) == 1:
                matched[member.name] = fitting[0]["name"]
                break
    return matched


def expected_gpus(observed: Observed, nodes: list[Node]) -> dict[str, int]:
    """The user's number for each Node that stands for its host. In a cluster-only run, one for all that have had GPUs."""
    if observed.scope.is_cluster_only:
        with_gpus = (node["name"] for node in nodes if node["has_gpu"] or node["gpu_counts"]["has_vanished"])
        asked = dict.fromkeys(
            with_gpus, (observed.members[0] if observed.members else observed).settings.get("gpuready_expected_gpus")
        )
    else:
        members = {member.name: member for member in observed.members if member.is_node_only}
        placed = nodes_of(members.values(), nodes)
        asked = {node: members[name].settings.get("gpuready_expected_gpus") for name, node in placed.items()}
    return {node: count for node, count in asked.items() if count is not None}


def with_vm_hosts_marked(observed: Observed) -> Observed:
    """Their Nodes never offer a container a GPU, and a driver of ours would keep the GPUs from the virtual machines."""
    nodes = [node for node in at(observed.cluster, "nodes", default=[]) if is_for_vms(observed, node)]
    placed = nodes_of(observed.members, observed.cluster["nodes"]) if nodes and observed.cluster else {}
    for_vms = {node["name"] for node in nodes}
    members = [
        replace(member, is_for_vms=True) if placed.get(member.name) in for_vms else member
        for member in observed.members
    ]
    return replace(observed, members=members)


def with_boards_marked(observed: Observed) -> Observed:
    boards = [member for member in observed.members if member.is_board]
    if not boards or not observed.cluster or at(observed.cluster, "delivery.name") != "device-plugin":
        return observed
    placed = nodes_of(boards, observed.cluster["nodes"])
    with_gpu = {node["name"] for node in observed.cluster["nodes"] if node["has_gpu"]}
    members = [
        replace(member, node_shows_gpu=True) if placed.get(member.name) in with_gpu else member
        for member in observed.members
    ]
    return replace(observed, members=members)


def without_aliases(members: list[Member]) -> tuple[list[Member], dict[str, str], list[Finding]]:
    """Each machine under its first name, and that name by each of its others. Containers can share a boot id."""
    first_seen: dict[object, Member] = {}
    aliases, findings = {}, []
    for member in members:
        machine = member.snapshot["machine"] if member.snapshot else None
        identity = (machine["boot_id"], machine["machine_id"]) if machine and machine["boot_id"] else member.name
        if (first := first_seen.setdefault(identity, member)) is member:
            continue
        aliases[member.name] = first.name
        if not member.has_gpu:
            continue
        cause, remedy = f"It is the same machine as {first.name}", "Keep one of the two names in the inventory."
        own, firsts = (
            {name: value for name, value in settings.items() if not is_for_the_whole_run(name)}
            for settings in (member.settings, first.settings)
        )
        if differing := [name for name in own if own[name] != firsts[name]]:
            cause += ", with other settings."
            findings.append(error(Code.HOST_DUPLICATE, member.name, cause=cause, remedy=remedy, evidence=differing))
        else:
            findings.append(
                warning(Code.HOST_DUPLICATE, member.name, cause=f"{cause}, which stands for both.", remedy=remedy)
            )
    return list(first_seen.values()), aliases, findings
