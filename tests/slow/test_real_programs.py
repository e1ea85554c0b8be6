"""The main job with NVIDIA's own operator, toolkit, device plugin, GFD, validator and MIG manager, on the mock NVML."""

import os

import pytest

from lab import control, gpus, paths, states
from lab.archive.catalog import NEWER, OLDER
from lab.client import get, kubectl, playbook, sh
from lab.pods import gpu_nodes_in_pod
from lab.rollouts import NEW, OLD
from lab.shell import wait_until
from lab.story import Story

NEEDED = [f"GPUREADY_LAB_{name}" for name in ("CHART", "OPERATOR", "OPERATOR_ASSETS", "OPERANDS", "TOOLKIT")]
pytestmark = pytest.mark.skipif(not all(map(os.environ.get, NEEDED)), reason=f"needs {', '.join(NEEDED)}")

kept = Story()


def run(name, **variables):
    # The exporter is a stand-in, and the real operator gives it 45 seconds before it is first probed.
    values = {"dcgmExporter": {"enabled": False}}
    return playbook(name, gpu_operator_timeout=600, gpu_operator_values=values, **variables)


def offers(**variables):
    row = run("site", gpuready_allow_disruption=True, **variables).succeeded().table["gpu-1"]
    assert row["RESULT"] == "proven"
    return row["OFFERS"]


@kept.step
def a_kept_driver_is_proven():
    assert offers() == "2 nvidia.com/gpu"
    assert run("site").succeeded().changed == {"gpu-1": 0}


@kept.step
def a_pod_gets_only_the_gpus_that_it_asks_kubernetes_for():
    kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")

    assert gpu_nodes_in_pod("none") == []
    assert len(gpu_nodes_in_pod("one", {"nvidia.com/gpu": 1})) == 1


@kept.step
def time_slicing():
    assert offers(gpu_operator_time_slices=4) == "8 nvidia.com/gpu (2 time-sliced)"


@kept.step
def mps():
    assert offers(gpu_operator_mps_clients=3) == "6 nvidia.com/gpu (2 MPS)"
    modes = sh("gpu-1", "nvidia-smi --query-gpu=compute_mode --format=csv,noheader")
    assert modes.split() == ["Exclusive_Process"] * 2


@kept.step
def a_mig_layout():
    offered = offers(gpu_operator_mig_layout={"1g.10gb": 3, "4g.40gb": 1}, gpu_operator_time_slices=1)

    assert offered == "6 nvidia.com/mig-1g.10gb, 2 nvidia.com/mig-4g.40gb"
    assert sh("gpu-1", "nvidia-smi -L").count("MIG 1g.10gb") == 6


@kept.step
def a_gpu_that_the_plugin_gives_up_fails_site_and_the_doctor():
    def allocatable():
        return get("node", "gpu-1")["status"]["allocatable"]["nvidia.com/mig-4g.40gb"]

    with gpus.fault("gpu-1", "ecc-errors", 1):
        wait_until(lambda: allocatable() == "1", "the plugin to mark the GPU unhealthy")
        assert run("site").failed_with().results["gpu-1"].startswith("failed")
        run("doctor", gpu_doctor_fail_on="error", gpu_doctor_output_dir=paths.STATE / "doctor").failed_with(
            "gpu-unhealthy"
        )


@kept.step
def uninstall_leaves_the_driver_and_no_mount():
    row = run("uninstall").succeeded().table["gpu-1"]

    assert (row["DRIVER"], row["RESULT"]) == (f"{NEWER} (package)", "removed")
    assert "/run/nvidia" not in sh("gpu-1", "cat /proc/mounts")


def test_a_kept_driver_is_proven_shared_divided_and_left(subtests):
    with control.booted("one-node"):
        kept.run(subtests)


def test_a_host_driver_is_installed_upgraded_and_removed():
    with control.booted("pair"):
        at_first = states.of_everything("cpu-1", "gpu-1")
        installed = run("site", **OLD).succeeded().table["gpu-1"]
        assert (installed["DRIVER"], installed["RESULT"]) == (f"{OLDER} (package)", "proven")

        upgraded = run("upgrade", **NEW).succeeded().table["gpu-1"]
        assert (upgraded["DRIVER"], upgraded["RESULT"]) == (f"{NEWER} (package)", "upgraded")

        assert run("uninstall", gpu_uninstall_crds=True).succeeded().results["gpu-1"] == "removed"
        assert states.beyond_the_manual(at_first, states.of_everything("cpu-1", "gpu-1")) == {}
