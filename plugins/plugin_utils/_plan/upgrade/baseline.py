"""A fleet as the ordinary plan is to see it during an upgrade: without the settings that only the upgrade can apply."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from ....module_utils._cluster.summary import Node, Summary
from ....module_utils._core.codes import Code
from ....module_utils._host.probe.snapshot import Host
from ....module_utils._nvidia.labels import DRIVER, TOOLKIT
from ..._data import at
from ..model import UPGRADE, Member, Observed, Owners
from ..ownership import OPTED_OUT
from ..settings import overridden

WITHOUT_MOVES = {
    "gpuready_driver_owner": "auto",
    "gpuready_toolkit_owner": "auto",
    "nvidia_container_toolkit_version": None,
}


def wanted_toolkit(observed: Observed) -> str | None:
    """The operator's driver needs the operator's toolkit."""
    if (asked := observed.settings["gpuready_toolkit_owner"]) != "auto":
        return str(asked)
    return "operator" if _asks_for_operators_driver(observed) else None


def _asks_for_operators_driver(observed: Observed) -> bool:
    return any(member.has_gpu and member.settings["gpuready_driver_owner"] == "operator" for member in observed.members)


def _new_owners(observed: Observed) -> Owners | None:
    """The operator starts to supply something before the first node takes it, and stops after the last has left."""
    if not observed.cluster or not (existing := observed.cluster["operator"]):
        return None
    now, wanted = Owners("operator" if existing["toolkit"] else "host", existing["driver"]), wanted_toolkit(observed)
    labels = [node["labels"] for node in observed.cluster["nodes"] if node["has_gpu"]]
    all_have_left = all(
        label.get(TOOLKIT) == "false" and (label.get(DRIVER) in OPTED_OUT or not existing["driver"]) for label in labels
    )
    if wanted == "operator":
        new = Owners("operator", existing["driver"] or _asks_for_operators_driver(observed))
    else:
        new = Owners() if wanted == "host" and existing["toolkit"] and all_have_left else now
    return None if new == now else new


def in_hand(member: Member) -> Member:
    """Its unfinished upgrade is this run's to finish."""
    return replace(
        member,
        snapshot=member.snapshot and cast(Host, {**member.snapshot, "upgrade": None}),
        findings=[finding for finding in member.findings if finding["code"] != Code.UPGRADE_INTERRUPTED],
    )


def _as_before(node: Node) -> Node:
    """So that its paused labels aren't taken for stale ones."""
    before = node["upgrade"]["labels"] if node["upgrade"] else {}
    labels = {name: value for name, value in {**node["labels"], **before}.items() if value is not None}
    return {**node, "labels": labels, "upgrade": None}


def baseline(observed: Observed) -> Observed:
    cluster = observed.cluster and cast(
        Summary, {**observed.cluster, "nodes": list(map(_as_before, observed.cluster["nodes"]))}
    )
    # Only under a ClusterPolicy can an upgrade change an owner. Elsewhere the ordinary plan refuses that by name.
    has_other_delivery = at(observed.cluster, "delivery.name") in ("device-plugin", "dra")
    hidden = {"nvidia_container_toolkit_version": None} if has_other_delivery else WITHOUT_MOVES
    return replace(
        observed,
        members=[replace(in_hand(member), settings=overridden(member.settings, hidden)) for member in observed.members],
        settings=overridden(observed.settings, hidden),
        cluster=cluster,
        scope=replace(observed.scope, parts=("operator", UPGRADE), is_upgrade=True),
        new_owners=_new_owners(observed),
    )
