import json

import pytest

testinfra_hosts = ["ansible://gpu-1"]

PACKAGES = [
    "libnvidia-container1",
    "libnvidia-container-tools",
    "nvidia-container-toolkit-base",
    "nvidia-container-toolkit",
]


@pytest.mark.parametrize("name", PACKAGES)
def test_the_toolkit_is_at_one_version(host, name):
    assert host.package(name).version == "1.20.0-1"


def test_the_driver_is_kept(host):
    assert host.package("nvidia-utils-580").version == "580.178.04"


def test_containerd_has_the_handler_and_the_administrators_settings(host):
    effective = host.check_output("containerd config dump")

    assert host.service("containerd").is_running
    assert 'BinaryName = "/usr/bin/nvidia-container-runtime"' in effective
    assert "enable_cdi = true" in effective
    assert 'default_runtime_name = "runc"' in effective
    assert 'sandbox_image = "lab.invalid/pause:1"' in effective
    assert host.file("/etc/containerd/config.toml").contains("# matches the kubelet's cgroupfs driver")


def test_the_node_offers_its_gpus(host):
    kubectl = "/opt/kubernetes/bin/kubectl --kubeconfig=/etc/kubernetes/kubelet.conf"
    node = json.loads(host.check_output(f"{kubectl} get node gpu-1 --output=json"))

    assert node["status"]["allocatable"]["nvidia.com/gpu"] == "2"
