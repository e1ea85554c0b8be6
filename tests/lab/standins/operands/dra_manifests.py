"""What the stand-in operator creates for a GPUCluster."""

import manifests
from manifests import DEPLOY, PRESENT, STAY

DEPLOY_LABELS = ("driver", "dra-driver", "dra-validator", "dcgm-dra", "dcgm-exporter-dra")
API = {"apiVersion": "resource.k8s.io/v1"}
DEVICE_CLASS = {
    **API,
    "kind": "DeviceClass",
    "metadata": {"name": "gpu.nvidia.com"},
    "spec": {"selectors": [{"cel": {"expression": "device.attributes['gpu.nvidia.com'].type == 'gpu'"}}]},
}
_ADMINS = {"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com", "adminAccess": True}}
CLAIM_TEMPLATE = {
    **API,
    "kind": "ResourceClaimTemplate",
    "metadata": {"name": "nvidia-dra-validator-gpu"},
    "spec": {"spec": {"devices": {"requests": [_ADMINS]}}},
}


def node_labels(labels):
    """Unlike a ClusterPolicy, it doesn't read the label that holds a node."""
    if labels.get("feature.node.kubernetes.io/pci-10de.present") != "true":
        return {}
    return {PRESENT: "true", **{DEPLOY + name: "true" for name in DEPLOY_LABELS if not labels.get(DEPLOY + name)}}


def _kubelet_plugin(spec):
    kubelet = spec["hostPaths"].get("kubeletRootDir", "/var/lib/kubelet")
    folders = {"KUBELET_REGISTRAR_DIRECTORY_PATH": "plugins_registry", "KUBELET_PLUGINS_DIRECTORY_PATH": "plugins"}
    env = {name: f"{kubelet}/{folder}" for name, folder in folders.items()}
    init = manifests.container("driver-validation", {}, "nvidia-validator", COMPONENT="driver")
    main = manifests.container("gpus", spec["draDriver"], "exec gpu-kubelet-plugin", **env)
    name = "nvidia-dra-driver-kubelet-plugin"
    daemonset = manifests.daemonset(spec, name, ["gpu.deploy.dra-driver"], [init], main, runtime_class=False)
    pod = daemonset["spec"]["template"]["spec"]
    pod["hostPID"] = False
    main["volumeMounts"].append({"name": "kubelet", "mountPath": kubelet})
    pod["volumes"].append({"name": "kubelet", "hostPath": {"path": kubelet}})
    return daemonset


def _validator(spec):
    init = {"name": "gpu-validation", "image": manifests.DEFAULT_IMAGE, "command": ["nvidia-smi", "-L"]}
    main = {"name": "nvidia-dra-validator", "image": manifests.DEFAULT_IMAGE, "command": ["sh", "-c", STAY]}
    init["resources"] = {"claims": [{"name": "gpu"}]}
    daemonset = manifests.daemonset(spec, main["name"], ["gpu.deploy.dra-validator"], [init], main, runtime_class=False)
    claims = [{"name": "gpu", "resourceClaimTemplateName": CLAIM_TEMPLATE["metadata"]["name"]}]
    daemonset["spec"]["template"]["spec"] |= {"resourceClaims": claims, "hostPID": False}
    return daemonset


def daemonsets(spec):
    return [_kubelet_plugin(spec), _validator(spec)]
