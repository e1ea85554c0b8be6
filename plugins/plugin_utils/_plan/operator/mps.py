"""What MPS needs of a node, and of the rest of the cluster.

From device plugin v0.18.2 every pod starts on the ConfigMap's default entry, and its sidecar then signals it to load the
node's own. That signal never reaches the MPS control daemon, which the sidecar looks for under another name. So with those
plugins MPS works only as the default entry, and thereby on every GPU node or on none.
"""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding, error
from ....module_utils._core.versions import numbers
from ....module_utils._host.probe import pci
from ....module_utils._nvidia.hardware import generation
from ..._data import at
from ..context import refusal
from ..model import Member
from .context import OperatorContext

DEFAULT_ENTRY = "devicePlugin.config.default"
_FIRST_PLUGIN_THAT_NEEDS_DEFAULT, _FIRST_OPERATOR_WITH_THAT_PLUGIN = (0, 18, 2), (26, 3)
_BEFORE_VOLTA = ("kepler", "maxwell", "pascal")


def is_mps(entry: str) -> bool:
    return entry.startswith("mps-")


def _needs_default(context: OperatorContext) -> bool:
    if plugin := numbers(at(context.asked, "devicePlugin.version")):
        return plugin >= _FIRST_PLUGIN_THAT_NEEDS_DEFAULT
    return context.is_at_least(_FIRST_OPERATOR_WITH_THAT_PLUGIN)


def default_entry(context: OperatorContext, entries: dict[str, str]) -> str | None:
    """The MPS entry that must be the ConfigMap's default, if any. `entries` has what each GPU node is to use."""
    shared = sorted(filter(is_mps, entries.values()))
    return shared[0] if shared and _needs_default(context) else None


def node_refusals(node: Node, member: Member, *, has_mig: bool) -> Iterator[Finding]:
    def unfit(cause: str, remedy: str) -> Finding:
        return error(Code.LAYOUT_INVALID, node["name"], cause=cause, remedy=remedy)

    if (member.settings["gpu_operator_time_slices"] or 1) > 1 or has_mig:
        yield unfit("MPS works neither with time-slicing nor with MIG.", "Choose one for this node.")
    host = member.snapshot
    families = [generation(gpu["device_id"]).name for gpu in pci.usable(host["gpus"])] if host else []
    if any(family in _BEFORE_VOLTA for family in (*families, node["labels"].get("nvidia.com/gpu.family"))):
        yield unfit("MPS can share only GPUs from Volta on.", "Use gpu_operator_time_slices.")
    driver = host and host["driver"]
    # The operator's driver, and that of a cloud's image, keep their programs off the host's PATH.
    if driver and driver["origin"] not in (None, "operator", "image") and driver.get("has_mps") is False:
        yield unfit(
            "MPS needs the program nvidia-cuda-mps-control, which the host's driver was installed without.",
            "Install it at the driver's version. Debian has it in nvidia-cuda-mps, and Ubuntu in nvidia-compute-utils.",
        )


def cluster_refusals(context: OperatorContext, entries: dict[str, str], mig_strategy: str) -> Iterator[Finding]:
    sharing = [name for name, entry in entries.items() if is_mps(entry)]
    if sharing and mig_strategy == "mixed":
        cause = "The device plugin doesn't start with MPS on these nodes while the cluster's mig.strategy is mixed."
        remedy = "Use gpu_operator_time_slices on them; or only MIG layouts of one profile, and mig.strategy: single."
        yield refusal(Code.LAYOUT_INVALID, cause, remedy, sharing)
    default = default_entry(context, entries)
    if default and (others := [f"{name}: {entry}" for name, entry in entries.items() if entry != default]):
        cause = f"With GPU Operator {context.version}, MPS works only if every GPU node shares alike, and these nodes wouldn't have {default}."
        remedy = "Give every GPU node the same gpu_operator_mps_clients, or use gpu_operator_time_slices."
        yield refusal(Code.LAYOUT_INVALID, cause, remedy, others)
    if default and at(context.asked, DEFAULT_ENTRY, default=default) not in (default, ""):
        cause = f"With GPU Operator {context.version}, MPS works only if {DEFAULT_ENTRY} is {default}."
        yield refusal(Code.LAYOUT_INVALID, cause, "Remove that value from gpu_operator_values.")
