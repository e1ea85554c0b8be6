"""Who supplies the drivers and the toolkit in a cluster, and how its pods get their GPUs."""

from __future__ import annotations

from ...module_utils._cluster.objects import field
from ...module_utils._cluster.summary import Node, Summary
from ...module_utils._distributions import DISTRIBUTIONS, EKS, engine_of_node
from ...module_utils._runtime.model import HANDLER
from ...module_utils._versions import numbers
from . import releases
from .driver.share import suits_the_operator
from .model import Member, Observed, Owners

_FIRST_WITH_SOUND_CDI = (1, 7, 16)  # an older containerd can't read all the specs that NVIDIA now writes
_FIRST_CRIO_WITH_CDI_FIELD = (1, 28)
_FIRST_EKS_THAT_KEEPS_CDI = (1, 32)


def _can_do_cdi(node: Node) -> bool:
    engine, version = engine_of_node(node["runtime"]), numbers(node["runtime"])
    if engine != "containerd":
        return engine == "crio" and version >= _FIRST_CRIO_WITH_CDI_FIELD
    # These write containerd's config anew, so CDI lasts only where they switch it on, or it is on by default.
    is_regenerated = DISTRIBUTIONS[node["distribution"] or engine].method == "discovery" or (
        node["distribution"] == EKS.name and numbers(node["kubelet_version"]) < _FIRST_EKS_THAT_KEEPS_CDI
    )
    return version >= ((2,) if is_regenerated else _FIRST_WITH_SOUND_CDI)


def gpu_nodes(cluster: Summary, members: dict[str, Member]) -> list[Node]:
    """Those outside this run too, so that one with --limit decides as a full one does."""
    return [node for node in cluster["nodes"] if node["has_gpu"] or node["name"] in members]


def _operator_supplies_drivers(observed: Observed, nodes: list[Node], members: dict[str, Member]) -> bool:
    """Only where no node can have a driver of its own, which the operator's would fight."""
    hosts = list(members.values())
    if observed.settings["gpuready_toolkit_owner"] == "host" or not all(map(suits_the_operator, hosts)):
        return False
    systems = {
        (each.snapshot["machine"]["os"], each.snapshot["machine"]["os_version"]) for each in hosts if each.snapshot
    }
    has_seen_all = (
        not observed.is_partial and len(nodes) == len(hosts) and all(each.snapshot for each in observed.members)
    )
    return len(systems) == 1 and (
        has_seen_all or all(each.settings["gpuready_driver_owner"] == "operator" for each in hosts)
    )


def decide(observed: Observed, cluster: Summary, members: dict[str, Member], version: str | None) -> Owners:
    """`members` are by their Nodes' names. `version` is the operator's, or None if this run installs none."""
    existing, cdi = cluster["operator"], field(observed.settings["gpu_operator_values"], "cdi", "enabled")
    if existing:
        handler = cluster["runtime_classes"].get(existing["runtime_class"], existing["runtime_class"])
        cdi = existing["cdi"] if cdi is None else cdi
        return Owners("operator" if existing["toolkit"] else "host", existing["driver"], bool(cdi), handler=handler)
    is_operators = observed.settings["gpuready_toolkit_owner"] == "operator"
    if version is None:
        return Owners("operator" if is_operators else "host", handler=cluster["runtime_classes"].get(HANDLER, HANDLER))
    nodes = gpu_nodes(cluster, members)
    if cdi is None:
        cdi = all(map(_can_do_cdi, nodes)) and numbers(version) >= releases.FIRST_WITH_CDI
    has_driver = _operator_supplies_drivers(observed, nodes, members)
    return Owners("operator" if is_operators or has_driver else "host", has_driver, bool(cdi))
