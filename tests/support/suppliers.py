"""Clusters without a ClusterPolicy, as the API would send their objects."""

from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.slim import slim
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.snapshot import Cluster

READY = [{"type": "Ready", "status": "True"}]
PLUGIN_IMAGE, PRESENT = "nvcr.io/nvidia/k8s-device-plugin:v0.20.0", {"nvidia.com/gpu.present": "true"}


def node(name="gpu-1", resources=None, labels=None, version="v1.34.3"):
    offered = {key: str(count) for key, count in (resources or {}).items()}
    status = {"conditions": READY, "allocatable": offered, "capacity": offered, "nodeInfo": {"kubeletVersion": version}}
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": {}, "status": status}


def daemonset(name="nvidia-device-plugin-daemonset", container="nvidia-device-plugin-ctr", image=PLUGIN_IMAGE, **spec):
    metadata = {
        "name": name,
        "namespace": spec.pop("namespace", "kube-system"),
        "uid": f"uid of {name}",
        "generation": 1,
    }
    containers = [{"name": container, "image": image, "env": spec.pop("env", [])}]
    body = {"selector": {"matchLabels": {"name": name}}, "template": {"spec": {"containers": containers, **spec}}}
    return {"metadata": metadata, "spec": body, "status": {"observedGeneration": 1, "desiredNumberScheduled": 1}}


def dra_driver(**spec):
    image = "registry.k8s.io/dra-driver-nvidia/dra-driver-nvidia-gpu:v0.4.1"
    return daemonset("dra-driver-nvidia-gpu-kubelet-plugin", "gpus", image, namespace="dra", **spec)


def pod(owner, on="gpu-1", *, crashes=False):
    metadata = {**owner["metadata"], "name": f"{owner['metadata']['name']}-{on}", "uid": f"pod on {on}"}
    metadata["ownerReferences"] = [{"kind": "DaemonSet", **{key: owner["metadata"][key] for key in ("name", "uid")}}]
    state = {"waiting": {"reason": "CrashLoopBackOff"}} if crashes else {"running": {}}
    container = {"name": "main", "ready": not crashes, "restartCount": 3 * crashes, "state": state}
    status = {"phase": "Running", "conditions": [] if crashes else READY, "containerStatuses": [container]}
    return {"metadata": metadata, "spec": {"nodeName": on}, "status": status}


def device(number, kind="gpu", **fields):
    return {
        "name": f"gpu-{number}",
        "attributes": {"type": {"string": kind}, "uuid": {"string": f"GPU-{number}"}},
        **fields,
    }


def resource_slice(*devices, generation=1, of=1, on="gpu-1"):
    pool = {"name": on, "generation": generation, "resourceSliceCount": of}
    return {
        "metadata": {"name": f"{on}-{generation}"},
        "spec": {"nodeName": on, "pool": pool, "devices": list(devices)},
    }


def cluster(nodes, daemonsets=(), pods=None, slices=(), log=""):
    """By default each DaemonSet has a ready pod on gpu-1."""
    pods = [pod(owner) for owner in daemonsets] if pods is None else pods
    kinds = {"nodes": nodes, "gpu_daemonsets": daemonsets, "pods": pods, "slices": slices}
    logs = {each["metadata"]["name"]: {"current": log, "previous": ""} for each in pods if log}
    return Cluster(None, logs=logs, **{kind: [slim(kind, item) for item in items] for kind, items in kinds.items()})
