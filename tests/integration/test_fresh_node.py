"""Runs that must leave a fresh node and its cluster exactly as they are: plans, check mode, and bad input."""

import os
import shutil

import pytest
import yaml

from lab import paths
from lab.client import get, host_state, kubectl, playbook, sh

SCENARIO = "preinstalled"


def state():
    objects = get("namespaces,runtimeclasses,crds,secrets", "--all-namespaces")["items"]
    return host_state("gpu-1"), host_state("cpu-1"), [each["metadata"]["resourceVersion"] for each in objects]


@pytest.fixture(autouse=True)
def _nothing_changes():
    before = state()
    yield
    assert state() == before


@pytest.fixture
def kubeconfig():
    """Writes an altered copy of the lab's kubeconfig where its controller can read it."""

    def write(**cluster):
        config = yaml.safe_load(paths.KUBECONFIG.read_text())
        config["clusters"][0]["cluster"] |= cluster
        path = paths.STATE / "altered.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path

    return write


def test_plan_and_check_mode_show_the_same_steps():
    planned = playbook("plan").succeeded()
    checked = playbook("site", "--check", "--diff").succeeded()

    assert planned.steps == checked.steps
    assert "install Container Toolkit 1.20.0-1" in planned.steps
    assert "restart containerd" in planned.steps
    assert "install GPU Operator v26.7.0 in namespace gpu-operator" in planned.steps
    assert "driver.enabled: (the chart's) -> false" in planned.output
    assert "driver 580.178.04, owned by the host; toolkit owned by the host" in planned.output
    assert len(planned.tasks) <= 8
    assert planned.changed == {"cpu-1": 0, "gpu-1": 0}
    assert '+  BinaryName = "/usr/bin/nvidia-container-runtime"' in checked.output
    assert checked.results == {"cpu-1": "no GPU", "gpu-1": "would change"}


def test_a_limit_still_finds_the_control_plane():
    assert "run a test pod on gpu-1" in playbook("plan", "--limit=gpu-1").succeeded().steps


def test_the_controllers_own_context_is_never_used():
    inventory = yaml.safe_load(paths.INVENTORY.read_text())
    del inventory["all"]["hosts"]["cpu-1"]
    path = paths.STATE / "workers.yml"
    path.write_text(yaml.safe_dump(inventory))
    env = {"KUBECONFIG": str(paths.KUBECONFIG), "K8S_AUTH_KUBECONFIG": str(paths.KUBECONFIG)}

    ran = playbook("plan", f"--inventory={path}", env=env).succeeded()

    assert "host-only" in ran.output
    assert not any("Operator" in step for step in ran.steps)


def test_bad_settings_make_one_message():
    ran = playbook("site", gpuready_driver_owner="nobody", gpu_operator_version=26.10)

    ran.failed_with(
        "must be one of auto, host, operator, not nobody", "gpu_operator_version was read as the number 26.1"
    )
    assert ran.output.count("not nobody") == 1
    assert ran.results == dict.fromkeys(("cpu-1", "gpu-1"), "refused: setting-invalid")


def test_a_pattern_that_matches_no_host():
    playbook("site", gpuready_hosts="gpus").failed_with("no host matches gpus")


def test_a_missing_kubeconfig():
    playbook("site", gpuready_kubeconfig="/nowhere").failed_with(
        "kubeconfig-unreadable (/nowhere): There is no such file"
    )


def test_an_api_that_doesnt_answer(kubeconfig):
    ran = playbook("site", gpuready_kubeconfig=kubeconfig(server="https://10.213.0.11:1"))

    ran.failed_with("api-unreachable (https://10.213.0.11:1)", "Connection refused")
    assert ran.output.count("Connection refused") == 1


def test_the_servers_certificate_is_verified(kubeconfig):
    ran = playbook("site", gpuready_kubeconfig=kubeconfig(**{"tls-server-name": "another.invalid"}))

    ran.failed_with("api-unreachable", "another.invalid")


def test_a_run_with_no_gpu_host():
    playbook("site", "--limit=cpu-1", gpuready_kubeconfig=paths.KUBECONFIG).failed_with("no-gpu-found")


def test_a_cluster_that_no_gpu_host_belongs_to():
    sh("gpu-1", "systemctl stop kubelet")
    kubectl("delete", "node", "gpu-1")

    ran = playbook("site", gpuready_kubeconfig=paths.KUBECONFIG)

    sh("gpu-1", "systemctl start kubelet")
    for reached in ("create", "condition=Ready"):
        kubectl("wait", f"--for={reached}", "node/gpu-1", "--timeout=120s")
    ran.failed_with("wrong-cluster")


def test_helm_is_missing():
    path = os.pathsep.join(folder for folder in os.get_exec_path() if not shutil.which("helm", path=folder))

    playbook("site", env={"PATH": path}).failed_with("requirement-missing", "helm isn't on the PATH")


def test_the_delegate_lacks_the_kubernetes_client():
    ran = playbook("site", gpuready_cluster_delegate="cpu-1")

    ran.failed_with("requirement-missing (cpu-1)", "/usr/bin/python3 lacks Python's kubernetes client")


def test_a_chart_that_cant_be_had():
    variables = {"gpu_operator_chart": "gpu-operator", "gpu_operator_chart_repository": "http://10.213.0.1:8080/none"}

    playbook("site", **variables).failed_with("chart-unavailable")
