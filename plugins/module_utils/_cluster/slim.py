"""The fields of API objects that the collection reads. All else is dropped as it arrives.

A list of what to keep, and not of what to drop, so that no environment variable or command line can reach a bundle.
"""

from __future__ import annotations

from typing import Any

from .._kube.objects import TEMPLATE_GENERATION, Object, container_statuses, field
from .._nvidia.isolation import STRATEGY
from . import suppliers

PROOF_ANNOTATION = "gpuready.nvidia/proof"
GPUS_ANNOTATION = "gpuready.nvidia/gpus"
HOLD_ANNOTATION = "gpuready.nvidia/hold"
CORDON_ANNOTATION = "gpuready.nvidia/cordon"
UPGRADE_ANNOTATION = "gpuready.nvidia/upgrade"
LAYOUT_ANNOTATION = "gpuready.nvidia/layout"
ARGO_CD_ANNOTATION = "argocd.argoproj.io/tracking-id"


def _all(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, True)


_METADATA = {
    **_all("name", "namespace", "uid", "generation", "creationTimestamp", "deletionTimestamp", "labels"),
    "ownerReferences": _all("kind", "name", "uid"),
    "annotations": _all(
        PROOF_ANNOTATION,
        GPUS_ANNOTATION,
        HOLD_ANNOTATION,
        UPGRADE_ANNOTATION,
        LAYOUT_ANNOTATION,
        ARGO_CD_ANNOTATION,
        TEMPLATE_GENERATION,
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
    ),
}
_CONDITIONS = _all("type", "status", "reason", "message")
_STATE = {name: _all("reason", "message", "exitCode", "finishedAt") for name in ("waiting", "running", "terminated")}
_CONTAINER_STATUS = {**_all("name", "image", "ready", "restartCount"), "state": _STATE, "lastState": _STATE}
_POD_SPEC = {
    **_all("nodeName", "nodeSelector", "tolerations", "runtimeClassName", "imagePullSecrets"),
    "affinity": {"nodeAffinity": _all("requiredDuringSchedulingIgnoredDuringExecution")},
    "containers": _all("name", "image"),
}
_DAEMONSET = {
    "spec": {
        "selector": _all("matchLabels"),
        "updateStrategy": _all("type"),
        "template": {
            "spec": {
                **_POD_SPEC,
                "containers": {**_all("name", "image"), "securityContext": _all("privileged", "capabilities")},
            }
        },
    },
    "status": True,
}
_OPERATOR_STATUS = {**_all("state", "namespace"), "conditions": _CONDITIONS}
_KEPT: dict[str, dict[str, Any]] = {
    "nodes": {
        "spec": _all("taints", "unschedulable"),
        "status": {
            **_all("allocatable", "capacity"),
            "runtimeHandlers": _all("name"),
            "conditions": _CONDITIONS,
            "nodeInfo": _all(
                "machineID", "bootID", "osImage", "kernelVersion", "kubeletVersion", "containerRuntimeVersion"
            ),
        },
    },
    "policies": {
        "spec": {
            **{name: _all("enabled") for name in ("toolkit", "gfd", "dcgm", "dcgmExporter", "migManager")},
            "sandboxWorkloads": _all("enabled", "defaultWorkload"),
            "cdi": _all("enabled", "nriPluginEnabled"),
            "operator": _all("runtimeClass"),
            "driver": {
                **_all("enabled", "version", "usePrecompiled", "useNvidiaDriverCRD"),
                "upgradePolicy": _all("autoUpgrade"),
            },
            "devicePlugin": {"enabled": True, "config": _all("name", "default")},
        },
        "status": _OPERATOR_STATUS,
    },
    "drivers": {"spec": _all("nodeSelector", "default", "version", "usePrecompiled"), "status": _OPERATOR_STATUS},
    "gpu_clusters": {"status": _OPERATOR_STATUS},
    "daemonsets": _DAEMONSET,
    "gpu_daemonsets": _DAEMONSET,
    "slices": {
        "spec": {
            **_all("nodeName", "pool"),
            "devices": {
                "name": True,
                "attributes": _all("type", "uuid", "productName"),
                "taints": _all("key", "effect"),
            },
        }
    },
    "pods": {
        "spec": {name: _POD_SPEC[name] for name in ("nodeName", "affinity")},
        "status": {
            **_all("phase", "reason", "message"),
            "conditions": _CONDITIONS,
            "containerStatuses": _CONTAINER_STATUS,
            "initContainerStatuses": _CONTAINER_STATUS,
        },
    },
    "events": {
        **_all("type", "reason", "message", "lastTimestamp", "eventTime"),
        "involvedObject": _all("kind", "name", "uid"),
    },
}
_OF_A_WORKLOAD = {
    "metadata": {
        **_all("name", "namespace", "uid", "creationTimestamp"),
        "ownerReferences": _all("kind", "name", "uid"),
    },
    "spec": {
        **{
            name: _POD_SPEC[name]
            for name in ("nodeName", "nodeSelector", "tolerations", "runtimeClassName", "affinity")
        },
        **{kind: {"name": True, "resources": _all("limits")} for kind in ("containers", "initContainers")},
        "resourceClaims": _all("name"),
    },
    "status": {**_KEPT["pods"]["status"], "startTime": True},
}
GPU_VARIABLES = ("NVIDIA_VISIBLE_DEVICES", "NVIDIA_DRIVER_CAPABILITIES", "CUDA_VISIBLE_DEVICES")
_TOOLKIT_VARIABLES = (
    "CONTAINERD_SOCKET",
    "CONTAINERD_CONFIG",
    "RUNTIME_CONFIG_SOURCE",
    "RUNTIME_DROP_IN_CONFIG",
    "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED",
)


def _only(value: Any, kept: Any) -> Any:
    if kept is True:
        return value
    if isinstance(value, list):
        return [_only(item, kept) for item in value]
    return {name: _only(value[name], inner) for name, inner in kept.items() if value.get(name) is not None}


def slim(kind: str, item: Object) -> Object:
    result: Object = _only(item, {"metadata": _METADATA, **_KEPT[kind]})
    if kind == "policies" and (env := field(item, "spec", "toolkit", "env")):
        result["spec"]["toolkit"]["env"] = [variable for variable in env if variable["name"] in _TOOLKIT_VARIABLES]
    if kind.endswith("daemonsets") and (plugin := suppliers.plugin_container(item)):
        env = [variable for variable in plugin.get("env") or [] if variable["name"] == STRATEGY]
        (suppliers.plugin_container(result) or {}).update(env=env)
    return result


def slim_workload(pod: Object) -> Object:
    """A user's pod keeps no label and no image, and of its environment only what chooses its GPUs."""
    result: Object = _only(pod, _OF_A_WORKLOAD)
    for whole, container in zip(pod["spec"]["containers"], result["spec"]["containers"]):
        container["env"] = [
            _only(one, _all("name", "value")) for one in whole.get("env") or [] if one["name"] in GPU_VARIABLES
        ]
    for status in container_statuses(result):
        status.pop("image", None)
    return result


def is_kept(kind: str, item: Object) -> bool:
    return kind != "gpu_daemonsets" or suppliers.bears_on_gpus(item)
