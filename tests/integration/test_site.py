"""The main job, and what a converged cluster does when parts of it are then broken on purpose."""

import contextlib
from types import SimpleNamespace

import pytest
import yaml

from lab.client import (
    apply,
    cluster_module,
    codes,
    get,
    helm,
    helm_revisions,
    host_state,
    kubectl,
    playbook,
    pod_ids,
    put,
    sh,
)
from lab.shell import wait_until

SCENARIO = "preinstalled"
CONFIG = "/etc/containerd/config.toml"
PASSWORD = "hunter2-of-the-proxy"
VALUES = {"gfd": {"env": [{"name": "HTTPS_PROXY", "value": f"http://me:{PASSWORD}@proxy.invalid"}]}}


def site(*arguments, **variables):
    return playbook("site", *arguments, **{"gpu_operator_values": VALUES, **variables})


@pytest.fixture(scope="module", autouse=True)
def first(_lab):
    cpu_before = host_state("cpu-1")
    return SimpleNamespace(ran=site("-vvvv", "--diff").succeeded(), cpu_before=cpu_before)


@pytest.fixture(scope="module", autouse=True)
def second(first):
    """Before any test has broken a part, or erased the node's proof."""
    before = host_state("gpu-1")
    return SimpleNamespace(before=before, ran=site().succeeded(), after=host_state("gpu-1"))


@contextlib.contextmanager
def containerd_broken_by(edit):
    good = sh("gpu-1", f"cat {CONFIG}")
    assert edit(good) != good
    put("gpu-1", CONFIG, edit(good))
    restart_containerd()
    yield
    put("gpu-1", CONFIG, good)
    restart_containerd()


def restart_containerd():
    sh("gpu-1", "systemctl reset-failed containerd; systemctl restart containerd")


def pod_asking_for(gpus, name):
    container = {"name": "main", "image": "lab.invalid/pause:1", "resources": {"limits": {"nvidia.com/gpu": gpus}}}
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}})
    kubectl("wait", "--for=condition=Ready", f"pod/{name}")


def test_the_table_has_a_row_for_each_node(first):
    assert first.ran.results == {"cpu-1": "no GPU", "gpu-1": "proven"}
    assert first.ran.table["gpu-1"]["OFFERS"] == "2 nvidia.com/gpu"
    assert first.ran.table["gpu-1"]["DRIVER"] == "580.178.04 (package)"


def test_the_cpu_node_is_untouched(first):
    assert host_state("cpu-1") == first.cpu_before
    assert first.ran.changed["cpu-1"] == 0


def test_no_driver_pod_was_started_and_no_test_pod_is_left():
    started = {each["involvedObject"]["name"] for each in get("events", "--namespace=gpu-operator")["items"]}
    running = {each["metadata"]["name"] for each in get("pods", "--all-namespaces")["items"]}

    assert any(name.startswith("gpuready-test-") for name in started)
    assert not [name for name in started if name.startswith(("nvidia-driver", "nvidia-container-toolkit"))]
    assert not [name for name in running if name.startswith("gpuready-test-")]


def test_no_secret_is_printed_or_logged(first):
    admin = yaml.safe_load(sh("cpu-1", "cat /etc/kubernetes/admin.conf"))
    key = admin["users"][0]["user"]["client-key-data"]
    whole_file = sh("cpu-1", "base64 -w0 /etc/kubernetes/admin.conf")
    seen = first.ran.output + sh("cpu-1", "journalctl") + sh("gpu-1", "journalctl")

    assert PASSWORD in helm("get", "values", "gpu-operator")
    assert [secret[:20] for secret in (PASSWORD, key[60:120], whole_file[60:120]) if secret in seen] == []


def test_a_second_run_changes_nothing(second):
    assert second.ran.changed == {"cpu-1": 0, "gpu-1": 0}
    assert second.ran.results["gpu-1"] == "proven earlier"
    assert len(second.ran.tasks) <= 8
    assert second.after == second.before
    assert helm_revisions() == 1


def test_a_users_pod_gets_the_one_gpu_it_asks_for():
    pod_asking_for(1, "user")
    devices = kubectl("exec", "user", "--", "sh", "-c", "ls /dev/nvidia[0-9]*").split()
    kubectl("delete", "pod/user")

    assert len(devices) == 1


def test_a_node_whose_gpus_are_taken_is_busy_and_not_proven():
    pod_asking_for(2, "greedy")
    ran = site(gpu_operator_test="always")
    kubectl("delete", "pod/greedy")

    assert ran.succeeded().results["gpu-1"] == "busy, not proven"


def test_without_cdi_the_cluster_looks_ready_and_the_test_pod_gets_no_gpu():
    with containerd_broken_by(lambda config: config.replace("enable_cdi = true", "enable_cdi = false")):
        looks = cluster_module("operator_wait", timeout=60, steady=0)
        tested = cluster_module("gpu_pod_test")

    assert not looks["failed"]
    assert tested["failed"]
    assert codes(tested) == ["runtime-not-selected"]


def test_site_mends_cdi_while_pods_keep_running_and_proves_the_node_again():
    before = pod_ids()
    sh("gpu-1", f"sed -i '/enable_cdi/d' {CONFIG}")
    restart_containerd()

    ran = site().succeeded()

    assert ran.steps[1:3] == ["switch CDI on in containerd", "restart containerd"]
    assert ran.results["gpu-1"] == "proven"
    assert pod_ids() == before
    assert helm_revisions() == 1


def test_without_the_handler_the_wait_names_it():
    with containerd_broken_by(lambda config: config.replace("runtimes.nvidia", "runtimes.other")):
        kubectl("delete", "pods", "--namespace=gpu-operator", "--selector=app=nvidia-operator-validator")
        wait_until(lambda: "no runtime for" in kubectl("get", "events", "--namespace=gpu-operator"), "the kubelet")
        waited = cluster_module("operator_wait", nodes=["gpu-1"], timeout=1)

    assert waited["failed"]
    assert codes(waited) == ["runtime-handler-missing"]
    assert waited["nodes"][0]["stage"] == "validator"
    kubectl("delete", "pods", "--namespace=gpu-operator", "--selector=app=nvidia-operator-validator")
    assert not cluster_module("operator_wait", timeout=90, steady=0)["failed"]


def test_a_failed_test_pod_fails_the_run_and_erases_the_proof():
    sh("gpu-1", "mv /usr/bin/nvidia-ctk /usr/local/bin/")
    ran = site(gpu_operator_test="always")
    sh("gpu-1", "mv /usr/local/bin/nvidia-ctk /usr/bin/")

    assert ran.failed_with("stale-runtime-binary").results["gpu-1"] == "failed: test pod"
    assert [node["proof"] for node in cluster_module("cluster_info")["nodes"]] == [None, None]
