"""A plugin that came from a manifest, in kube-system and without Helm; and a cluster that has no GPU node yet."""

from lab import control, paths
from lab.client import apply, cluster_module, codes, get, helm_revisions, kubectl, playbook

PLUGIN = "nvidia-device-plugin-daemonset"


def apply_manifest(**spec):
    """As AKS's guide has it, so the plugin stays ready where it finds no driver."""
    container = {
        "name": "nvidia-device-plugin-ctr",
        "image": "nvcr.io/nvidia/k8s-device-plugin:v0.20.0",
        "command": ["nvidia-device-plugin"],
        "env": [{"name": "FAIL_ON_INIT_ERROR", "value": "false"}],
        "volumeMounts": [{"name": "sockets", "mountPath": "/var/lib/kubelet/device-plugins"}],
    }
    volumes = [{"name": "sockets", "hostPath": {"path": "/var/lib/kubelet/device-plugins"}}]
    labels = {"name": "nvidia-device-plugin-ds"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], "volumes": volumes, **spec}}
    metadata = {"name": PLUGIN, "namespace": "kube-system"}
    body = {"selector": {"matchLabels": labels}, "template": template}
    apply({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": body})


def test_a_plugin_from_a_manifest_is_diagnosed_kept_and_proven():
    with control.booted("one-node"):
        apply_manifest()

        playbook("site", gpu_operator_timeout=20).failed_with("runtime-not-selected", "`runtimeClassName: nvidia`")
        examined = playbook("doctor", gpu_doctor_fail_on="error", gpu_doctor_output_dir=paths.STATE / "doctor")
        examined.failed_with("runtime-not-selected")
        apply_manifest(runtimeClassName="nvidia")
        assert playbook("site").succeeded().results == {"gpu-1": "proven"}

        assert [each["metadata"]["name"] for each in get("daemonsets", "--all-namespaces")["items"]] == [PLUGIN]
        found = cluster_module("cluster_info")
        assert (found["ready"], found["delivery"]["name"], codes(found)) == (True, "device-plugin", [])
        assert cluster_module("gpu_pod_test")["nodes"][0]["result"] == "proven"
        playbook("site", gpu_operator_time_slices=2).failed_with("setting-unsupported", "gpu_operator_time_slices")
        playbook("site", gpuready_delivery="dra").failed_with("delivery-conflict")


def test_a_cluster_without_gpu_nodes_gets_the_operator_only_when_that_is_allowed():
    with control.booted("control-plane"):
        playbook("site").failed_with("no-gpu-found", "gpuready_allow_no_gpu_nodes")

        first, again = (playbook("site", gpuready_allow_no_gpu_nodes=True).succeeded() for _run in range(2))

        assert first.results == again.results == {"cluster": "no GPU nodes, nothing proven", "cpu-1": "no GPU"}
        assert (again.changed, helm_revisions()) == ({"cpu-1": 0}, 1)
        kubectl(
            "wait", "--for=condition=Available", "--timeout=0", "--namespace=gpu-operator", "deployment/gpu-operator"
        )
        assert codes(cluster_module("operator_wait", allow_no_gpu_nodes=True, timeout=30)) == ["no-gpu-nodes"]
        assert cluster_module("operator_wait", timeout=0)["failed"]
