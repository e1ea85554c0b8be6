"""The test pod, and what its end shows. The operator's validator never asks for a GPU; this does, as a user would."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, field

from .._core.codes import Code
from .._core.findings import Finding, error
from .._kube import objects
from .._kube.objects import Object
from . import slices, suppliers
from .rules import pods
from .snapshot import Cluster

APP_LABEL = "app.kubernetes.io/name"
APP = "gpuready-test"
NODE_LABEL = "gpuready.nvidia/node"

NVIDIA_SMI = ("nvidia-smi", "-L")
# The device plugin leaves nvidia-smi out where it is an absolute link on the host, as in Debian's packages.
# Such a pod computes all the same, so it shows its libraries and the devices that it is allowed to open.
LIST_DEVICES = (
    "sh",
    "-c",
    """
for device in /dev/nvhost-gpu /dev/nvgpu/igpu0/ctrl; do  # a Jetson, of which the older ones have no NVML
    if [ -c "$device" ] && grep -qF /libcuda.so. /proc/self/mountinfo; then echo "GPU 0: $device"; exit; fi
done
for library in libcuda.so libnvidia-ml.so; do
    grep -qF "/$library." /proc/self/mountinfo || { echo "$library isn't mounted"; exit 1; }
done
for device in /dev/nvidiactl /dev/nvidia[0-9]*; do
    [ -c "$device" ] || { echo "$device is missing"; exit 1; }
    if (: <>"$device") 2>&1 | grep -i -e 'not permitted' -e 'permission denied'; then exit 1; fi
    [ "$device" = /dev/nvidiactl ] || echo "GPU ${device#/dev/nvidia}: $device"
done
""",
)


@dataclass(frozen=True)
class Template:
    namespace: str
    image: str
    pull_secrets: list[Object] = field(default_factory=list)
    runtime_class: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    timeout: int = 300

    @classmethod
    def like(cls, daemonset: Object, runtime_class: str | None = None) -> Template:
        """With an image that its nodes have already."""
        spec, namespace = suppliers.pod_spec(daemonset), daemonset["metadata"]["namespace"]
        return cls(namespace, spec["containers"][0]["image"], spec.get("imagePullSecrets", []), runtime_class)


def node_key(node: str) -> str:
    """A node's name may be longer than a label's value can be."""
    return hashlib.sha256(node.encode()).hexdigest()[:16]


def _labels(node: str) -> dict[str, str]:
    return {APP_LABEL: APP, NODE_LABEL: node_key(node)}


def is_ours(item: Object) -> bool:
    return objects.labels(item).get(APP_LABEL) == APP


def claim(name: str, node: str, device_class: str) -> Object:
    request = {"name": "gpu", "exactly": {"deviceClassName": device_class}}
    return {
        "apiVersion": slices.API.removeprefix("/apis/"),
        "kind": "ResourceClaim",
        "metadata": {"name": name, "labels": _labels(node)},
        "spec": {"devices": {"requests": [request]}},
    }


def manifest(
    node: str, resource: str, using: Template, command: tuple[str, ...] = NVIDIA_SMI, claim_name: str | None = None
) -> Object:
    # By affinity and not by nodeName, so that the scheduler's view of the GPUs is tested too.
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    container = {
        "name": "test",
        "image": using.image,
        "command": list(command),
        "env": [{"name": name, "value": value} for name, value in using.env.items()],
        "resources": {"claims": [{"name": "gpu"}]} if claim_name else {"limits": {resource: "1"}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": f"{APP}-", "labels": _labels(node)},
        "spec": {
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
            },
            "tolerations": [{"operator": "Exists"}],
            "runtimeClassName": using.runtime_class,
            "imagePullSecrets": using.pull_secrets,
            **({"resourceClaims": [{"name": "gpu", "resourceClaimName": claim_name}]} if claim_name else {}),
            "containers": [container],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            # Should this run be killed, the pod still lets go of its GPU.
            "activeDeadlineSeconds": using.timeout + 60,
        },
    }


def gpus_taken(node_pods: list[Object], resource: str) -> int:
    """How many of `resource` the pods of others hold. A pod holds the most that it needs at any one time."""

    def asked(containers: list[Object]) -> list[int]:
        return [int(objects.field(container, "resources", "limits", resource, default=0)) for container in containers]

    others = [pod["spec"] for pod in node_pods if not is_ours(pod)]
    return sum(max([sum(asked(spec["containers"])), *asked(spec.get("initContainers", []))]) for spec in others)


def lacks_nvidia_smi(pod: Object) -> bool:
    """containerd ends such a container, and CRI-O leaves it waiting."""
    states = objects.field(objects.blocking_container(pod), "state", default={}).values()
    return any(re.search(r"nvidia-smi.{0,30}not found", state.get("message", "")) for state in states)


def gpus_listed(log: str) -> list[str]:
    """A MIG device is listed under its GPU."""
    return re.findall(r"(?m)^ +(MIG .*\S)", log) or re.findall(r"(?m)^GPU [0-9]+: .*\S", log)


def fault(cluster: Cluster, pod: Object) -> Finding | None:
    """What keeps the pod from being a proof: it must have succeeded, and have listed exactly one GPU."""
    if objects.field(pod, "status", "phase") != "Succeeded":
        return pods.not_running(cluster, pod, "The test pod")
    log = objects.field(cluster.logs, objects.name(pod), "current", default="")
    count, node = len(gpus_listed(log)), objects.node_of(pod) or ""
    if count > 1:
        cause = "A pod that asked for one GPU was given more, so pods aren't kept apart."
        remedy = (
            "Check that CDI is on in the runtime, and that the nvidia handler isn't serving NVIDIA_VISIBLE_DEVICES=all."
        )
        return error(Code.GPUS_EXPOSED_TO_ALL_PODS, node, cause=cause, remedy=remedy, evidence=[log])
    if count == 0:
        remedy = "Check that the API server can read pods' logs, and that the image runs the host's nvidia-smi."
        return error(
            Code.GPU_NOT_SEEN, node, cause="The test pod ended well but listed no GPU.", remedy=remedy, evidence=[log]
        )
    return None
