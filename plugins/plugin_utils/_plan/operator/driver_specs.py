"""NVIDIADriver objects. They inherit the operator's driver settings, so that one registry, proxy and CA reach them all."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from typing import Any

from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding, warning
from ....module_utils._core.versions import numbers
from ....module_utils._kube.objects import Object
from ....module_utils._operator.paths import MANAGED_BY
from ..._data import at, nested
from .. import applied
from ..context import refusal
from . import user_values
from .files import merged
from .releases import NEWEST_READ, Span

_ALWAYS = Span()
# Each field of the spec: the releases that have it, and where the ClusterPolicy has the same.
_FIELDS: dict[str, tuple[Span, str | None]] = {
    **{
        name: (_ALWAYS, f"driver.{name}")
        for name in [
            "repository",
            "image",
            "version",
            "imagePullPolicy",
            "imagePullSecrets",
            "args",
            "env",
            "resources",
            "manager",
            "rdma",
            "startupProbe",
            "livenessProbe",
            "readinessProbe",
            "usePrecompiled",
            "useOpenKernelModules",
        ]
    },
    **{name: (_ALWAYS, f"daemonsets.{name}") for name in ("tolerations", "annotations", "priorityClassName")},
    **dict.fromkeys(("driverType", "nodeSelector", "nodeAffinity", "labels", "gds", "gdrcopy"), (_ALWAYS, None)),
    **dict.fromkeys(
        ("certConfig", "kernelModuleConfig", "licensingConfig", "repoConfig", "virtualTopologyConfig"), (_ALWAYS, None)
    ),
    "kernelModuleType": (Span(first=(25, 3)), "driver.kernelModuleType"),
    "secretEnv": (Span(first=(25, 10)), "driver.secretEnv"),
    "hostNetwork": (Span(first=(26, 3)), "driver.hostNetwork"),
    "podSecurityContext": (Span(first=(26, 3)), None),
    "upgradePolicy": (Span(first=(26, 7)), "driver.upgradePolicy"),
    "default": (Span(first=(26, 7)), None),
}
_NAMED_OTHERWISE = {
    "certConfig.name": "driver.certConfig.name",
    "kernelModuleConfig.name": "driver.kernelModuleConfig.name",
    "licensingConfig.name": "driver.licensingConfig.configMapName",
    "licensingConfig.secretName": "driver.licensingConfig.secretName",
    "repoConfig.name": "driver.repoConfig.configMapName",
    "virtualTopologyConfig.name": "driver.virtualTopology.config",
}
IMMUTABLE = {"driverType": "gpu", "usePrecompiled": False}


def inherited(policy: Object, version: str) -> dict[str, Any]:
    """What is set in a ClusterPolicy's spec, as an NVIDIADriver says it."""
    sources = {name: source for name, (span, source) in _FIELDS.items() if source and version in span}
    spec = nested(
        {name: value for name, source in {**sources, **_NAMED_OTHERWISE}.items() if (value := at(policy, source))}
    )
    if "licensingConfig" in spec:
        spec["licensingConfig"]["nlsEnabled"] = at(policy, "driver.licensingConfig.nlsEnabled", default=True)
    return {
        "driverType": "gpu",
        **spec,
        **{name: policy[name] for name in ("gds", "gdrcopy") if at(policy, f"{name}.enabled")},
    }


def manifest(name: str, *layers: dict[str, Any], is_ours: bool) -> Object:
    spec = merged(*layers)
    spec |= {"version": str(spec["version"])} if spec.get("version") else {}
    found = {"apiVersion": "nvidia.com/v1alpha1", "kind": "NVIDIADriver", "metadata": {"name": name}, "spec": spec}
    return applied.stamped({**found, "metadata": {"name": name, "labels": MANAGED_BY}}) if is_ours else found


def faults(name: str, spec: dict[str, Any], version: str) -> Iterator[Finding]:
    known = [field for field, (span, _rest) in _FIELDS.items() if version in span]
    for field in (key for key in spec if key not in known):
        close = difflib.get_close_matches(field, known, 1, 0.75)
        remedy = f"Did you mean {close[0]}?" if close and field not in _FIELDS else "Remove it."
        if numbers(version) > numbers(NEWEST_READ) and not close:
            cause = (
                f"NVIDIADriver {name} has spec.{field}, which is unknown as of {NEWEST_READ}, so the API will judge it."
            )
            yield warning(Code.VALUE_UNKNOWN, "cluster", cause=cause, remedy="Check its name.")
        else:
            cause = f"NVIDIADriver {name} has spec.{field}, which GPU Operator {version} lacks."
            yield refusal(Code.VALUE_INVALID, cause, remedy)
    selector = spec.get("nodeSelector") or {}
    if spec.get("default") and selector:
        yield refusal(
            Code.VALUE_INVALID, f"NVIDIADriver {name} is the default, so it can have no nodeSelector.", "Remove one."
        )


def shapes(drivers: list[Object]) -> Iterator[Finding]:
    for driver in drivers:
        path, selector = f"gpu_operator_drivers.{driver['name']}.", driver["spec"].get("nodeSelector") or {}
        yield from user_values.shapes(driver["spec"], path)
        if not isinstance(selector, dict) or not all(isinstance(value, str) for value in selector.values()):
            yield refusal(
                Code.VALUE_INVALID, f"The value {path}nodeSelector must map labels to texts in quotes.", "Correct it."
            )
