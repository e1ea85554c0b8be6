"""The values that say who supplies what, and where the nodes keep it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding, warning
from ....module_utils._core.versions import numbers
from ....module_utils._nvidia.distributions import K0S
from ....module_utils._nvidia.isolation import ACCEPTS_MOUNTS, ACCEPTS_VARIABLE, STRATEGY, variable
from ....module_utils._nvidia.labels import GKE_ACCELERATOR
from ..._data import at
from ..context import ClusterChanges, refusal
from . import config_source, platform_values, toolkit_env
from .context import OperatorContext
from .files import merged

_FROM_FILE = {"name": toolkit_env.SOURCE, "value": "file"}
_BY_NFD_API = {"name": "USE_NODE_FEATURE_API", "value": "true"}
_BY_MOUNTS = {"name": STRATEGY, "value": "volume-mounts"}


def spares_pods(context: OperatorContext, path: str, wanted: Any) -> bool:
    """Whether a change of a value only isolates GPUs or protects containerd. Running containers outlive those."""
    if path not in ("toolkit.env", "devicePlugin.env"):
        return False
    before, after = toolkit_env.by_name(at(context.stored, path)), toolkit_env.by_name(wanted)
    changed = {name for name in {**before, **after} if before.get(name) != after.get(name)}
    added = {name for name, entry in after.items() if entry in (_FROM_FILE, _BY_MOUNTS)}
    runtimes = [
        config_source.runtime_of(context, node) for node in context.own_nodes if at(context.existing, "toolkit")
    ]
    can_restart = all(runtime["restart_spares_containers"] for runtime in runtimes if runtime)
    return can_restart and set() < changed <= {ACCEPTS_VARIABLE, ACCEPTS_MOUNTS, *added}


def _toolkit_needs(context: OperatorContext) -> list[toolkit_env.Needs]:
    return [toolkit_env.needs(node, config_source.runtime_of(context, node), context.version) for node in context.nodes]


def _needs_other_paths(context: OperatorContext) -> bool:
    """The toolkit that writes drop-ins reads the same variables differently, and k0s 1.36 has other files."""
    gains_drop_ins = (
        () < numbers(context.installed_version) < toolkit_env.FIRST_WITH_DROP_IN <= numbers(context.version)
    )
    config = variable(context.stored.get("toolkit"), "CONTAINERD_CONFIG")
    has_left_k0s_files = config == K0S.toolkit_env_from_25_10["CONTAINERD_CONFIG"] and any(
        node["distribution"] == K0S.name and numbers(node["runtime"]) >= (2,) for node in context.nodes
    )
    return context.owners.toolkit == "operator" and (gains_drop_ins or has_left_k0s_files)


def _toolkit_env(context: OperatorContext, needs: list[toolkit_env.Needs]) -> list[dict[str, Any]]:
    """A running toolkit keeps its paths: a change restarts the runtime of every node."""
    if _needs_other_paths(context) or (context.starts_toolkit and (context.members or not context.existing)):
        return [{"name": name, "value": value} for name, value in toolkit_env.agreed(needs).items()]
    stored = toolkit_env.by_name(at(context.stored, "toolkit.env"))
    kept = [entry for name, entry in stored.items() if name in toolkit_env.NAMES]
    return [*kept, _FROM_FILE] if config_source.is_needed(context) else kept


def _unfit_roots(context: OperatorContext, needs: list[toolkit_env.Needs]) -> Iterator[Finding]:
    """Of the nodes on which the toolkit has yet to start from their root config."""
    source = variable(context.asked.get("toolkit"), toolkit_env.SOURCE) or variable(
        {"env": _toolkit_env(context, needs)}, toolkit_env.SOURCE
    )
    is_in_force = config_source.in_force(context.observed) == "file" and not context.starts_toolkit
    working = {node["name"] for node in context.nodes if node["stage"] == "ready" and is_in_force}
    if source == "file" and context.owners.toolkit == "operator" and not config_source.uses_nri(context.observed):
        yield from toolkit_env.unfit_roots([node_needs for node_needs in needs if node_needs.node not in working])


def _contradicts(values: dict[str, Any], path: str, required: Any) -> bool:
    """An empty value does too: Helm drops it, and the operator takes a missing switch for on."""
    name, _dot, key = path.partition(".")
    section = values.get(name, {})
    return not isinstance(section, dict) or section.get(key, required) != required


def _suppliers(context: OperatorContext) -> dict[str, Any]:
    return {
        "driver.enabled": context.owners.operator_has_driver,
        "toolkit.enabled": context.owners.toolkit == "operator",
    }


def _owner_findings(context: OperatorContext) -> Iterator[Finding]:
    if context.settings["gpuready_toolkit_owner"] not in ("auto", context.owners.toolkit):
        cause = f"The toolkit is the {context.owners.toolkit}'s in this cluster, and site changes no owner."
        yield refusal(
            Code.OWNER_CONFLICT, cause, "Leave gpuready_toolkit_owner at auto, or run gpuready.nvidia.upgrade."
        )
    fixed = _suppliers(context)
    if context.owners.toolkit == "host":
        fixed["operator.runtimeClass"] = at(context.existing, "runtime_class", default=context.owners.handler)
    for path, value in fixed.items():
        if _contradicts(context.asked, path, value):
            cause = f"Your values set {path}, which must be {str(value).lower()} for these nodes."
            yield refusal(Code.OWNER_CONFLICT, cause, "Remove that value.")
    handler = context.cluster["runtime_classes"].get("nvidia", "nvidia")
    if handler != "nvidia" and not context.existing:
        cause = f"RuntimeClass nvidia has the handler {handler}, which the operator would try, and fail, to change."
        yield refusal(Code.RUNTIMECLASS_IMMUTABLE, cause, "Delete the RuntimeClass. Running pods aren't affected.")


def _toolkit_findings(context: OperatorContext, needs: list[toolkit_env.Needs]) -> Iterator[Finding]:
    asked, stored = at(context.asked, "toolkit.env"), toolkit_env.by_name(at(context.stored, "toolkit.env"))
    # Those that a working cluster has already aren't this run's doing.
    is_working = (
        context.existing
        and not _needs_other_paths(context)
        and all(node["stage"] == "ready" for node in context.own_nodes)
    )
    new = [
        entry for name, entry in toolkit_env.by_name(asked).items() if not (is_working and stored.get(name) == entry)
    ]
    yield from toolkit_env.harmful(new, needs)
    yield from _unfit_roots(context, needs)
    if context.starts_toolkit or _needs_other_paths(context):
        yield from toolkit_env.conflicts(needs, context.version)
    elif context.owners.toolkit == "operator" and "CONTAINERD_SOCKET" not in toolkit_env.by_name(asked):
        yield from toolkit_env.misdirected(at(context.existing, "toolkit_socket"), needs)
    # Where nothing regenerates the config, the operator's toolkit makes its handler the default itself.
    if not context.owners.cdi and (
        context.owners.toolkit == "host" or any(node_needs.is_discovered for node_needs in needs)
    ):
        cause = "CDI is off in this cluster, so a pod gets its GPU only through the nvidia handler."
        remedy = "Give GPU pods `runtimeClassName: nvidia`, or make that the default handler."
        yield warning(Code.RUNTIME_CLASS_NEEDED, "cluster", cause=cause, remedy=remedy)


def _other_plugins(context: OperatorContext) -> Iterator[Finding]:
    if offering := [node["name"] for node in context.nodes if node["resources"] or node["suppliers"]]:
        cause = "A device plugin or a DRA driver serves these nodes already, and the operator's would take its place under the running pods."
        remedy = "Remove that plugin first, or keep it and give the value devicePlugin.enabled: false."
        yield refusal(Code.DEVICE_PLUGIN_CONFLICT, cause, remedy, offering)
    off = "gke-no-default-nvidia-gpu-device-plugin"
    if unlabelled := [
        node["name"]
        for node in context.nodes
        if GKE_ACCELERATOR in node["labels"] and node["labels"].get(off) != "true"
    ]:
        cause = "GKE runs its own device plugin on these nodes."
        yield refusal(Code.DEVICE_PLUGIN_CONFLICT, cause, f"Give their node pool the label {off}=true.", unlabelled)


def _for_selinux(context: OperatorContext) -> dict[str, Any]:
    """It keeps v25.10's GPU Feature Discovery from NFD's folder, so no node is labelled. Later ones use NFD's API."""
    is_kept = variable(context.stored.get("gfd"), _BY_NFD_API["name"])
    is_enforcing = any(
        at(config_source.runtime_of(context, node), "is_selinux_enforcing") for node in context.own_nodes
    )
    return (
        {"gfd.env": [_BY_NFD_API]}
        if numbers(context.version)[:2] == (25, 10) and (is_enforcing or is_kept == "true")
        else {}
    )


def plan(context: OperatorContext) -> ClusterChanges:
    needs = _toolkit_needs(context)
    changes = ClusterChanges(findings=[*_owner_findings(context), *_toolkit_findings(context, needs)])
    owners = _suppliers(context)
    if not context.is_ours:
        has_new_paths = context.starts_toolkit or _needs_other_paths(context)
        changes.values = {"toolkit.env": env} if has_new_paths and (env := _toolkit_env(context, needs)) else {}
        changes.values |= owners if context.observed.new_owners else {}
        return changes
    changes.values = {**owners, "cdi.enabled": context.owners.cdi, **_for_selinux(context)}
    changes.values["nfd.enabled"] = at(context.stored, "nfd.enabled", default=not context.cluster["has_nfd"])
    if context.owners.toolkit == "operator" and (env := _toolkit_env(context, needs)):
        changes.values["toolkit.env"] = env
    platform = platform_values.plan(context)
    changes.values |= platform.values
    if "toolkit.env" in platform.values and context.owners.toolkit == "operator":
        changes.values["toolkit.env"] = merged(
            {"env": _toolkit_env(context, needs)}, {"env": platform.values["toolkit.env"]}
        )["env"]
    changes.findings += platform.findings
    if not context.existing and at(
        context.asked, "devicePlugin.enabled", default=changes.values.get("devicePlugin.enabled", True)
    ):
        changes.findings += _other_plugins(context)
    return changes
