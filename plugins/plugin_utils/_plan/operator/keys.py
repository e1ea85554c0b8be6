"""The chart's values, two levels deep, and the releases that read each."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding, warning
from ....module_utils._core.versions import numbers
from ..._data import at
from .releases import NEWEST_READ, NEWEST_SERIES, Span

_IMAGE = "repository image version imagePullPolicy imagePullSecrets"
_OPERAND = f"{_IMAGE} enabled env args resources hostNetwork"
_SECTIONS = {
    "platform": "openshift",
    "nfd": "enabled nodefeaturerules",
    "psa": "enabled",
    "cdi": "enabled default nriPluginEnabled",
    "mig": "strategy",
    "sandboxWorkloads": "enabled defaultWorkload mode",
    "hostPaths": "rootFS driverInstallDir kubeletRootDir",
    "daemonsets": "labels annotations priorityClassName tolerations updateStrategy rollingUpdate",
    "clusterPolicy": "deployCR",
    "gpuCluster": "deployCR",
    "operator": f"{_IMAGE} affinity annotations cleanupCRD defaultGPUMode defaultRuntime env initContainer labels logging"
    " metrics nodeSelector priorityClassName resources runtimeClass tolerations upgradeCRD use_ocp_driver_toolkit",
    "validator": f"{_IMAGE} env args resources hostNetwork cuda driver plugin toolkit vfioPCI vgpuDevices vgpuManager",
    "driver": f"{_OPERAND} certConfig kernelModuleConfig kernelModuleType licensingConfig livenessProbe manager"
    " nvidiaDriverCRD rdma readinessProbe repoConfig secretEnv startupProbe upgradePolicy useOpenKernelModules usePrecompiled virtualTopology",
    "toolkit": f"{_IMAGE} enabled env resources hostNetwork installDir",
    "devicePlugin": f"{_OPERAND} config mps",
    "dcgmExporter": f"{_OPERAND} annotations config enablePodLabels enablePodUID hostPID hpcJobMapping podLabelAllowlistRegex service serviceMonitor",
    "migManager": f"{_OPERAND} config gpuClientsConfig",
    "vgpuManager": f"{_OPERAND} driverManager kernelModuleConfig",
    "vfioManager": f"{_OPERAND} driverManager",
    "ccManager": f"{_OPERAND} defaultMode",
    "draDriver": f"{_IMAGE} computeDomains featureGates gpus",
    **dict.fromkeys(("gds", "gdrcopy"), f"{_IMAGE} enabled env args"),
    **dict.fromkeys(("kataManager", "vgpuDeviceManager"), f"{_OPERAND} config"),
    **dict.fromkeys(("dcgm", "gfd", "nodeStatusExporter", "sandboxDevicePlugin", "kataSandboxDevicePlugin"), _OPERAND),
    "driver.nvidiaDriverCRD": "enabled deployDefaultCR driverType nodeSelector",
    "driver.upgradePolicy": "autoUpgrade maxParallelUpgrades maxUnavailable waitForCompletion gpuPodDeletion drain",
    "driver.rdma": "enabled useHostMofed",
    "driver.repoConfig": "configMapName",
    "driver.certConfig": "name",
    "driver.licensingConfig": "configMapName secretName nlsEnabled",
    "devicePlugin.config": "create name default data",
    "migManager.config": "create name default data",
}
SECTIONS = [name for name in _SECTIONS if "." not in name]
_UNCHECKED = ("node-feature-discovery", "extraObjects", "nameOverride", "fullnameOverride", "global", "psp")

_SINCE = {
    (25, 3): "driver.kernelModuleType",
    (25, 3, 1): "dcgmExporter.service",
    (25, 10): "driver.secretEnv driver.licensingConfig.secretName dcgmExporter.hostPID dcgmExporter.hpcJobMapping",
    (26, 3): "hostNetwork cdi.nriPluginEnabled extraObjects kataSandboxDevicePlugin sandboxWorkloads.mode"
    " vgpuManager.kernelModuleConfig dcgmExporter.annotations dcgmExporter.enablePodLabels"
    " dcgmExporter.enablePodUID dcgmExporter.podLabelAllowlistRegex",
    (26, 7): "clusterPolicy gpuCluster draDriver operator.env operator.metrics hostPaths.kubeletRootDir",
}
_GONE = {
    (24, 9): "psp",
    (25, 3): "operator.defaultRuntime driver.useOpenKernelModules",
    (26, 7): "cdi.default operator.initContainer driver.nvidiaDriverCRD.nodeSelector",
}
_SPANS = {
    **{path: Span(first=version) for version, paths in _SINCE.items() for path in paths.split()},
    **{path: Span(gone=version) for version, paths in _GONE.items() for path in paths.split()},
}


_MOST_UNKNOWN = 50  # of a section: each costs a search for the nearest name


def is_read(path: str, version: str) -> bool:
    return version in _SPANS.get("hostNetwork" if path.endswith(".hostNetwork") else path, Span())


def _is_shadow(section: str, name: str, known: list[str]) -> bool:
    """An unknown key at the top that only holds a YAML anchor, by the usual names for one."""
    return not section and name not in known and name.startswith(("x-", ".", "_"))


def _check(section: str, given: Mapping[str, Any], known: list[str], version: str) -> Iterator[Finding]:
    checked = (key for key in given if not _is_shadow(section, key, known))
    for name in itertools.islice(checked, len(known) + _MOST_UNKNOWN):
        path = f"{section}.{name}".lstrip(".")
        close = difflib.get_close_matches(name, known, 1, 0.75)
        if name in known and not is_read(path, version):
            cause = f"GPU Operator {version} ignores the value {path}."
            yield warning(
                Code.VALUE_IGNORED, "cluster", cause=cause, remedy="Remove it, or use a version that reads it."
            )
        elif name not in known and (close or numbers(version)[:2] <= NEWEST_SERIES):
            chart = "The chart" if numbers(version) <= numbers(NEWEST_READ) else f"As of {NEWEST_READ}, the chart"
            remedy = f"Did you mean {close[0]}?" if close else "Check its name and its indentation."
            yield warning(Code.VALUE_UNKNOWN, "cluster", cause=f"{chart} has no value {path}.", remedy=remedy)


def findings(values: Mapping[str, Any], version: str) -> Iterator[Finding]:
    yield from _check("", values, [*SECTIONS, *_UNCHECKED], version)
    for section, known in _SECTIONS.items():
        if isinstance(given := at(values, section), Mapping):
            yield from _check(section, given, known.split(), version)
