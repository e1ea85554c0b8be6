"""How the settings ask for a node's GPUs to be divided, and the device plugin's config for that."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._cluster.resources import GPU
from ...module_utils._kube.manifests import CreateObjects
from ...module_utils._kube.steps import Result, Step
from .._data import at
from . import rollout
from .context import ClusterContext
from .settings_type import Settings

WHOLE = "whole"
WHOLE_CONFIG = json.dumps({"version": "v1"})


@dataclass(frozen=True)
class DesiredLayout:
    mig: str | None
    method: str | None  # the device plugin's name for it
    replicas: int
    renames: bool


def desired_layout(settings: Settings) -> DesiredLayout | None:
    slices, clients = settings["gpu_operator_time_slices"], settings["gpu_operator_mps_clients"]
    replicas = max(slices or 0, clients or 0)
    method = None if not replicas else "mps" if (clients or 0) > 1 else "timeSlicing"
    layout = settings["gpu_operator_mig_layout"]
    return (
        DesiredLayout(layout, method, replicas or 1, settings["gpu_operator_rename_shared"])
        if layout or method
        else None
    )


def entry(desired: DesiredLayout, resources: list[str]) -> tuple[str, str]:
    """An entry of the ConfigMap. It is named for its content, since the plugin doesn't notice an edit."""
    if desired.replicas == 1:
        return WHOLE, WHOLE_CONFIG
    shared = {
        "renameByDefault": desired.renames,
        "resources": [{"name": name, "replicas": desired.replicas} for name in resources],
    }
    content = json.dumps({"version": "v1", "sharing": {desired.method: shared}})
    suffix = (
        "" if resources == [GPU] and not desired.renames else f"-{hashlib.sha256(content.encode()).hexdigest()[:8]}"
    )
    return f"{'mps' if desired.method == 'mps' else 'time-slicing'}-{desired.replicas}{suffix}", content


def writing(context: ClusterContext, name: str, data: dict[str, str]) -> list[Step[Result]]:
    """A ConfigMap's entries are added and never removed, as nodes outside this run may use them."""
    if data.items() <= at(context.kept(name), "data", default={}).items():
        return []
    return [CreateObjects([context.manifest("ConfigMap", name, data=data)], [f"write ConfigMap {name}"])]


def batches(context: ClusterContext, changing: Sequence[str], serving: set[str]) -> list[list[str]]:
    """Nodes that aren't in service change together. The others follow, one first."""
    idle, busy = ([name for name in changing if (name in serving) is wanted] for wanted in (False, True))
    return list(filter(None, [idle, *rollout.batches(busy, [], context.settings["gpuready_batch_size"])]))
