"""Which nodes are to try the operator's next driver image, before a change can replace a driver that works."""

from __future__ import annotations

from typing import Any

from ....module_utils._kube.steps import Result, Step
from ....module_utils._operator.driver_pull import PullDrivers
from ..._data import at
from .plan import OperatorPlan
from .pools import Pools

_OF_THE_IMAGE = ("repository", "image", "version", "usePrecompiled", "imagePullSecrets", "imagePullPolicy", "manager")


def _image_fields(spec: dict[str, Any]) -> dict[str, Any]:
    """A pool from a registry of its own may not take the chart's driver manager either."""
    fields = {name: spec[name] for name in _OF_THE_IMAGE if spec.get(name) is not None}
    return {"manager": None, **fields} if "repository" in fields else fields


def steps(operator: OperatorPlan) -> list[Step[Result]]:
    """Under OLM the next image isn't known until its operator runs."""
    context, installer = operator.context, operator.installer
    if context.is_openshift or not at(context.existing, "driver") or not (installer.is_due or operator.pools.steps):
        return []
    pools = Pools(context)
    nodes = {
        node["name"]: {
            "system": system,
            "kernel": node["labels"].get("feature.node.kubernetes.io/kernel-version.full"),
            "pool": _image_fields(pools.spec_of(node)),
        }
        for node in context.nodes
        if node["name"] in context.serving and node["is_ready"] and (system := context.system_of(node))
    }
    in_force = {
        **at(context.policy, "driver", default={}),
        **at(context.release, "driver_values", default={}).get("driver", {}),
    }
    chart, timeout = installer.chart() if installer.is_due else None, context.settings["gpu_operator_timeout"]
    # What follows the version in a tag depends on the operator's release, and on whether the driver is precompiled.
    keeps_suffix = not installer.is_upgrading and "driver.usePrecompiled" not in installer.changes
    return (
        [PullDrivers(context.namespace, timeout, chart, _image_fields(in_force), nodes, keeps_suffix)] if nodes else []
    )
