"""Which Node each host is. Names alone won't do: every cluster has a gpu-1, and cloned VMs share a machine id."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._cluster.summary import Node
from .model import Member


def short_name(name: str) -> str:
    return name.lower().partition(".")[0]


def _contradicts(node: Node, boot_id: str, machine_id: str) -> bool:
    if node["machine_id"] and machine_id and node["machine_id"] != machine_id:
        return True
    # A Node keeps the id of its last boot while its kubelet is down. A Ready one with another id is another machine.
    return bool(node["is_ready"] and node["boot_id"] and boot_id and node["boot_id"] != boot_id)


def nodes_of(members: Iterable[Member], nodes: list[Node]) -> dict[str, str]:
    """The Node's name for each host that has one."""
    by_boot: dict[str, list[Node]] = {}
    by_name: dict[str, list[Node]] = {}
    for node in nodes:
        by_boot.setdefault(node["boot_id"], []).append(node)
        by_name.setdefault(short_name(node["name"]), []).append(node)

    found = {}
    for member in members:
        if not member.snapshot:
            continue
        machine = member.snapshot["machine"]
        same_boot = by_boot.get(machine["boot_id"], []) if machine["boot_id"] else []
        named = by_name.get(short_name(machine["hostname"])) or by_name.get(short_name(member.name), [])
        # A host that no kubelet runs on can only be a namesake, or a clone, of a node.
        named = named if member.snapshot["kubernetes"]["distribution"] else []
        for candidates in (same_boot, named):
            fitting = [each for each in candidates if not _contradicts(each, machine["boot_id"], machine["machine_id"])]
            if len(fitting) == 1:
                found[member.name] = fitting[0]["name"]
                break
    return found
