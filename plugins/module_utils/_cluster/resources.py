"""The GPUs that a Node offers through a device plugin."""

from __future__ import annotations

import re

from .._kube.objects import Object, field, labels

GPU = "nvidia.com/gpu"
# NVIDIA's network cards have resources under nvidia.com too, so a renamed GPU is known by its model's name.
_GPU_NAME = re.compile(
    r"nvidia\.com/(gpu|mig-.+|(tesla-|quadro-|geforce-)?([abhklmptv]|g[bh]|[rg]tx-?(pro-?|a)?)[0-9]{1,4}[a-z]{0,2})([.-].*)?"
)


def is_gpu_name(resource: str) -> bool:
    return bool(_GPU_NAME.fullmatch(resource))


def gpu_resources(node: Object, which: str = "allocatable") -> dict[str, int]:
    """Whole, shared, MIG and renamed ones. GPU Feature Discovery describes a GPU under whatever name it has."""
    gpus = {
        # A thousand replicas of a shared GPU are written 1k.
        name: str(count).replace("k", "000")
        for name, count in sorted(field(node, "status", which, default={}).items())
        if is_gpu_name(name) or (name.startswith("nvidia.com/") and f"{name}.product" in labels(node))
    }
    return {name: int(count) for name, count in gpus.items() if count.isdigit() and int(count)}
