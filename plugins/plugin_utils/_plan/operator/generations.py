"""Which generations of GPU a node has, from the best witness: its host, Node Feature Discovery, or its labels."""

from __future__ import annotations

import re

from ....module_utils._cluster.summary import Node
from ....module_utils._host.probe import pci
from ....module_utils._nvidia.hardware import Generation, generation
from ....module_utils._nvidia.labels import GKE_ACCELERATOR, INSTANCE_TYPE
from ....module_utils._operator.node_features import FAMILY_LABEL
from ..model import Member, Observed

# The PCI id of one GPU of each generation that limits the driver, and the label values that stand for that generation.
# The instance types are those of AWS, Azure and Oracle.
_LABEL_VALUES = {
    "102d": r"kepler|nvidia-tesla-k80|p2\.\d*xlarge",
    "13f2": r"maxwell|g3s?\.\d*xlarge|Standard_NV\d+s_v[23]",
    "15f8": r"pascal|nvidia-tesla-p(4|100)(-vws)?|Standard_NC\d+r?s_v2|Standard_ND\d+r?s|[VB]M\.GPU2\.\d+",
    "1db4": r"volta|nvidia-tesla-v100|p3(dn)?\.\d*xlarge|Standard_NC\d+r?s_v3|Standard_ND40r?s_v[23]|[VB]M\.GPU3\.\d+",
    "2901": r"blackwell|nvidia-g?b200",
}


def _by_labels(node: Node) -> list[str]:
    labels = node["labels"]
    value = labels.get(FAMILY_LABEL) or labels.get(GKE_ACCELERATOR) or labels.get(INSTANCE_TYPE, "")
    return [device_id for device_id, values in _LABEL_VALUES.items() if re.fullmatch(values, value, re.IGNORECASE)]


def of_node(observed: Observed, node: Node, member: Member | None) -> set[Generation]:
    """Empty where nothing tells."""
    if member and member.snapshot:
        device_ids = [gpu["device_id"] for gpu in pci.usable(member.snapshot["gpus"])]
    else:
        device_ids = observed.installed.get("gpu_device_ids", {}).get(node["name"]) or _by_labels(node)
    generations = set(map(generation, device_ids))
    # Beside a later GPU, a Kepler is a display card.
    return {entry for entry in generations if entry.name != "kepler"} or generations
