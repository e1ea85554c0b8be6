"""Who supplies the drivers and the toolkit in a cluster, and how its pods get their GPUs."""

from __future__ import annotations

import re
from dataclasses import replace

from ...module_utils._cluster.summary import Node, Summary
from ...module_utils._core.versions import numbers
from ...module_utils._host.runtime.model import HANDLER
from ...module_utils._kube.node_kinds import is_unsupported
from ...module_utils._nvidia.distributions import DISTRIBUTIONS, EKS, engine_of_node
from ...module_utils._nvidia.labels import OS_LABELS
from .._data import at, is_within, nested
from .driver.plan import operator_can_build, suits_the_operator
from .driver.recipes import drives_desktop
from .model import Member, Observed, Owners
from .operator import driver_images, generations, platforms, releases

DEPLOY_DRIVER = "nvidia.com/gpu.deploy.driver"
OPTED_OUT = ("false", "pre-installed")

_FIRST_WITH_SOUND_CDI = (1, 7, 16)  # an older containerd can't read all the specs that NVIDIA now writes
_FIRST_CRIO_WITH_SOUND_CDI = (1, 30)
_FIRST_EKS_THAT_KEEPS_CDI = (1, 32)


def can_do_cdi(node: Node, *, is_configured: bool) -> bool:
    engine, version = engine_of_node(node["runtime"]), numbers(node["runtime"])
    if engine != "containerd":
        return engine == "crio" and version >= _FIRST_CRIO_WITH_SOUND_CDI
    # These write containerd's config anew, so CDI lasts only where they switch it on, or it is on by default.
    if node["distribution"] == EKS.name:
        can_be_on = numbers(node["kubelet_version"]) >= _FIRST_EKS_THAT_KEEPS_CDI
    else:
        can_be_on = is_configured and DISTRIBUTIONS[node["distribution"] or engine].method != "discovery"
    return version >= (_FIRST_WITH_SOUND_CDI if can_be_on else (2,))


def gpu_nodes(observed: Observed, cluster: Summary, members: dict[str, Member]) -> list[Node]:
    """Those outside this run too, so that one with --limit decides as a full one does."""
    known = [node for node in cluster["nodes"] if platforms.shows_a_gpu(node) or node["name"] in members]
    if known or not observed.has_unseen_nodes:
        return known
    listed = {member.name for member in observed.members if member.is_node_only}
    possible = [node for node in cluster["nodes"] if not platforms.shows_no_gpu(node)]
    if not possible and not cluster["delivery"] and observed.settings["gpuready_allow_no_gpu_nodes"]:
        # The nodes to come are taken to be like those that there are.
        possible = [node for node in cluster["nodes"] if not is_unsupported(node["labels"])]
    named = [node for node in possible if node["name"] in listed]
    return named or [node for node in possible if not node["is_control_plane"]] or possible


def system_of(node: Node, member: Member | None, operator: str) -> str:
    """As in the tag of a driver's image. Empty if neither the host nor NFD has told."""
    if member and member.snapshot:
        name, version = member.snapshot["machine"]["os"], member.snapshot["machine"]["os_version"]
    else:
        name, version = (node["labels"].get(label, "") for label in OS_LABELS)
    return releases.system_tag(name, version, operator)


def systems_of(nodes: list[Node], members: dict[str, Member], operator: str) -> set[str]:
    named = {system_of(node, members.get(node["name"]), operator) for node in nodes}
    return named - {""} or {
        re.sub(r"([0-9]+\.[0-9]+)\..*", r"\1", node["os_image"]).removesuffix(" LTS") for node in nodes
    }


def stored_platform(observed: Observed) -> str | None:
    name: str | None = at(observed.release, "values.gpuready.platform")
    return name


def platform_of(observed: Observed, nodes: list[Node], members: dict[str, Member]) -> platforms.Platform | None:
    """Of the nodes that no run can change. It is kept in the release, for when they are scaled to none."""
    if stored := platforms.PLATFORMS.get(stored_platform(observed) or ""):
        with_gpu = [node for node in nodes if platforms.shows_a_gpu(node)]
        # One that has never served a GPU node may have been taken from the nodes without.
        if not with_gpu or any(stored.matches(node) or node["resources"] for node in with_gpu):
            return stored
    if not observed.has_unseen_nodes:
        return None
    existing, values = at(observed.cluster, "operator"), observed.settings["gpu_operator_values"]
    is_serving = any(node["stage"] == "ready" for node in nodes)

    def of(node: Node) -> platforms.Platform | None:
        asked = (members[node["name"]].settings if node["name"] in members else observed.settings)[
            "gpuready_driver_owner"
        ]
        has_driver = asked == "host" or at(values, "driver.enabled") is False
        platform = platforms.of(node, has_driver=has_driver)
        if not platform or not existing:
            return platform
        # A node that joins changes neither the owners nor the paths of the nodes that work.
        is_set_up = is_within(nested(platform.values), at(observed.release, "values"))
        return None if existing["driver"] or (is_serving and not is_set_up) else platform

    unreached = (node for node in nodes if not (node["name"] in members and members[node["name"]].snapshot))
    return next(filter(None, map(of, unreached)), None)


def _has_a_fitting_driver(node: Node, member: Member, observed: Observed, version: str) -> bool:
    """Whether some driver that the operator has, or is about to get, can serve the node. If not, packages do."""
    if at(member.snapshot, "machine.immutable") or member.settings["gpuready_driver_owner"] == "operator":
        return True
    if not version:  # a host role alone reads no versions, and leaves the node to the operator
        return True
    pools = [*observed.settings["gpu_operator_drivers"], *observed.installed.get("drivers", [])]
    usual = (
        at(observed.settings["gpu_operator_values"], "driver.version")
        or at(observed.installed, "policy.spec.driver.version")
        or at(observed.release, "driver_values.driver.version")
        or releases.default_driver(version)
    )
    is_custom = any(at(observed.settings["gpu_operator_values"], f"driver.{key}") for key in ("repository", "image"))
    gpus, system = generations.of_node(observed, node, member), "" if is_custom else system_of(node, member, version)
    candidates = [usual, *(at(pool, "spec.version", default=usual) for pool in pools)]
    return any(not driver_images.why_not(str(candidate), gpus, system) for candidate in candidates)


def _suits_a_new_operator(node: Node, member: Member | None, observed: Observed, version: str) -> bool:
    if member and member.snapshot:
        return suits_the_operator(member) and _has_a_fitting_driver(node, member, observed, version)
    asked = (member.settings if member else observed.settings)["gpuready_driver_owner"]
    # The operator's pod steps aside for a working driver that no label shows.
    return asked == "operator" or (asked == "auto" and not platforms.of(node) and not node["resources"])


def _new_operator_has_driver(observed: Observed, nodes: list[Node], members: dict[str, Member], version: str) -> bool:
    values = observed.settings["gpu_operator_values"]
    if observed.settings["gpuready_toolkit_owner"] == "host" or False in (
        at(values, "driver.enabled"),
        at(values, "toolkit.enabled"),
    ):
        return False
    ours = [node for node in nodes if node["name"] in members] or nodes
    suited = [node for node in ours if _suits_a_new_operator(node, members.get(node["name"]), observed, version)]
    if any(
        member.settings["gpuready_driver_owner"] == "operator"
        for node in suited
        if (member := members.get(node["name"]))
    ):
        return True
    # A driver pod could fight the driver of a node that this run can't see.
    has_seen_all = observed.has_unseen_nodes or (
        not observed.scope.is_partial
        and len(nodes) == len(members)
        and all(member.snapshot for member in observed.members)
    )
    has_sound_pools = (
        len(systems_of(nodes, members, version)) == 1 or numbers(version) >= releases.FIRST_WITH_SOUND_POOLS
    )
    return bool(suited) and (bool(observed.settings["gpu_operator_drivers"]) or (has_seen_all and has_sound_pools))


def decide(observed: Observed, cluster: Summary, members: dict[str, Member], version: str | None) -> Owners:
    """`members` are by their Nodes' names. `version` is the operator's, or None if this run installs none."""
    existing, values = cluster["operator"], observed.settings["gpu_operator_values"]
    cdi, asked = at(values, "cdi.enabled"), observed.settings["gpuready_toolkit_owner"]
    if existing:
        handler = cluster["runtime_classes"].get(existing["runtime_class"], existing["runtime_class"])
        cdi = existing["cdi"] if cdi is None else cdi
        owners = observed.new_owners or Owners("operator" if existing["toolkit"] else "host", existing["driver"])
        return replace(owners, cdi=bool(cdi), handler=handler)
    if version is None:
        return Owners(
            "operator" if asked == "operator" else "host", handler=cluster["runtime_classes"].get(HANDLER, HANDLER)
        )
    nodes = gpu_nodes(observed, cluster, members)
    platform = platform_of(observed, nodes, members)
    has_driver = not platform and _new_operator_has_driver(observed, nodes, members, version)
    cannot_be_ours = observed.has_unseen_nodes and not (platform and platform.has_toolkit)
    is_requested = at(values, "toolkit.enabled", default=cannot_be_ours) is True
    is_operators = has_driver or asked == "operator" or (asked == "auto" and is_requested)
    if cdi is None:
        is_possible = all(
            can_do_cdi(node, is_configured=is_operators or not observed.has_unseen_nodes) for node in nodes
        )
        cdi = (platform and platform.needs_cdi) or (is_possible and numbers(version) >= releases.FIRST_WITH_CDI)
    handler = platform.handler if platform and not is_operators else HANDLER
    return Owners("operator" if is_operators else "host", has_driver, bool(cdi), handler=handler)


def _served_systems(observed: Observed, cluster: Summary, version: str) -> set[str]:
    """The one system that a ClusterPolicy's driver is for. Empty where pools serve any."""
    has_pools = (
        at(observed.installed, "policy.spec.driver.useNvidiaDriverCRD") or observed.settings["gpu_operator_drivers"]
    )
    if has_pools or at(observed.settings["gpu_operator_values"], "driver.nvidiaDriverCRD.enabled"):
        return set()
    served = (node for node in cluster["nodes"] if node["labels"].get(DEPLOY_DRIVER) == "true" and node["resources"])
    return {system_of(node, None, version) for node in served} - {""}


def _stays_the_operators(node: Node, member: Member, served: set[str], version: str) -> bool:
    host, asked, label = member.snapshot, member.settings["gpuready_driver_owner"], node["labels"].get(DEPLOY_DRIVER)
    if host and (host["driver"]["state"] != "absent" or "driver" in host["installed_by_us"]):
        return False
    if asked != "auto":
        return bool(asked == "operator")
    if label in OPTED_OUT or (served and system_of(node, member, version) not in {*served, ""}):
        return False
    # A desktop that the operator has served has no driver only while that one restarts.
    if host and drives_desktop(host) and label == "true" and (node["resources"] or node["proof"]):
        return True
    return operator_can_build(host) if host else bool(label) or not (platforms.of(node) or node["resources"])


def by_node(
    observed: Observed, cluster: Summary, members: dict[str, Member], owners: Owners, version: str = ""
) -> dict[str, Owners]:
    """For each, `operator_has_driver` is about that node alone."""
    served = _served_systems(observed, cluster, version)

    def is_operators(node: Node, member: Member) -> bool:
        if member.snapshot and member.snapshot["driver"]["origin"] == "operator":
            return True
        # The hosts were examined before this run installed the operator, so the first decision stands.
        if cluster["operator"] and not (member.snapshot and observed.earlier and observed.earlier["is_first_install"]):
            # A node that has served is never taken from the operator, whatever its driver is doing just now.
            is_new_host = member.snapshot and not node["resources"] and not node["proof"]
            fits = not is_new_host or _has_a_fitting_driver(node, member, observed, version)
            return fits and _stays_the_operators(node, member, served, version)
        return _suits_a_new_operator(node, member, observed, version)

    return {
        node["name"]: replace(
            owners, operator_has_driver=owners.operator_has_driver and is_operators(node, members[node["name"]])
        )
        for node in cluster["nodes"]
        if node["name"] in members
    }


def of_other_pool(observed: Observed, node: Node) -> Owners | None:
    """For a node whose GPUs come from another plugin than the run plans for. Nothing is changed that it may rely on."""
    delivery = at(observed.cluster, "delivery")
    if not delivery or delivery["name"] == "operator" or delivery["daemonset"] in node["suppliers"]:
        return None
    has_plugin = any(name.startswith("nvidia.com/") for name in node["resources"])
    if not node["suppliers"] and not (has_plugin and delivery["daemonset"]):
        return None
    keeps_cdi_as_it_is = node["resources"] and engine_of_node(node["runtime"]) == "containerd"
    return Owners(cdi=False if keeps_cdi_as_it_is else None, plugin_uses_variable=True)
