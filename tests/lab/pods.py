"""Pods as users write them, and what they get."""

from lab import images
from lab.client import apply, kubectl

_LIST = "ls /dev | grep '^nvidia[0-9]'; true"
_STAY = "nvidia-smi -L || exit; trap 'exit 0' TERM; sleep 2147483647 & wait"


def gpu_nodes_in_pod(name, limits=None):
    """Of a pod that the `restricted` standard admits, and that asks for every GPU by the variable."""
    container = {
        "name": name,
        "image": images.PAUSE_IMAGE,
        "command": ["sh", "-c", _LIST],
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}],
        "resources": {"limits": limits or {}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "containers": [container],
        "restartPolicy": "Never",
        "runtimeClassName": "nvidia",
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=120s", f"pod/{name}")
    seen = kubectl("logs", name).split()
    kubectl("delete", "pod", name)
    return seen


def deploy_with_claims(name, replicas):
    """Each pod has one GPU by DRA."""
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}
    claim = {"spec": {"spec": {"devices": {"requests": [request]}}}}
    apply({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate", "metadata": {"name": name}, **claim})
    container = {"name": name, "image": images.PAUSE_IMAGE, "command": ["sh", "-c", _STAY]}
    pod = {
        "containers": [{**container, "resources": {"claims": [{"name": "gpu"}]}}],
        "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}],
    }
    labels = {"app": name}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    kubectl("rollout", "status", "--timeout=120s", f"deployment/{name}")
