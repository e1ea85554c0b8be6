"""The test pod's log when the API server fails to send it, and a pod without nvidia-smi. The lab has the real pods."""

import subprocess
from unittest import mock

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import gpu_pod, gpu_test
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube.failures import ApiFailure

from support.clusters import capture

LISTED = "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0)\n"
GONE = ApiFailure(0, "the API", "Connection refused")
ENDED = {
    "metadata": {"name": "test", "namespace": "gpu-operator"},
    "spec": {"nodeName": "gpu-1"},
    "status": {
        "phase": "Succeeded",
        "containerStatuses": [{"name": "test", "ready": False, "state": {"terminated": {"exitCode": 0}}}],
    },
}


@pytest.mark.parametrize(
    ("answers", "expected"),
    [([LISTED], ["proven"]), ([GONE, LISTED], [None, "proven"]), ([GONE, GONE], [None, "failed"]), ([""], ["failed"])],
    ids=["at once", "on the second read", "never", "an empty log is an answer"],
)
def test_an_unreadable_log_is_read_once_more(answers, expected):
    api = mock.Mock(**{"log.side_effect": answers})
    batch = gpu_test.Batch(api, capture(), ["gpu-1"], gpu_pod.Template("gpu-operator", "image", timeout=60))

    outcomes = [batch._judge(capture(), ENDED, waited=1) for _ in answers]

    assert [each and each.result for each in outcomes] == expected


NO_SMI = 'unable to start container process: exec: "nvidia-smi": executable file not found in $PATH: unknown'
WITHOUT_SMI = {
    "containerd": ("Failed", {"terminated": {"reason": "StartError", "exitCode": 128, "message": NO_SMI}}),
    "CRI-O": ("Pending", {"waiting": {"message": "executable file `nvidia-smi` not found in $PATH"}}),
}


def on_a_node_without_nvidia_smi(runtime, exit_code, log):
    """The outcome, and the pods that were left behind."""
    running = []

    def create(_folder, pod):
        ended = ("Failed" if exit_code else "Succeeded", {"terminated": {"exitCode": exit_code}})
        phase, state = WITHOUT_SMI[runtime] if pod["spec"]["containers"][0]["command"][0] == "nvidia-smi" else ended
        running.append({**ENDED, "status": {"phase": phase, "containerStatuses": [{"name": "test", "state": state}]}})

    api = mock.Mock(create=create, log=lambda *_, **__: log, delete=lambda *_, **__: running.clear())
    api.list.return_value = []
    api.pages = lambda path, **_: [{"items": running if path.endswith("/pods") else [], "metadata": {}}]
    with mock.patch("time.sleep"):
        return gpu_test.Batch(api, capture(), ["gpu-1"], gpu_pod.Template("gpu-operator", "image", timeout=0)).run()[
            "gpu-1"
        ], running


@pytest.mark.parametrize("runtime", WITHOUT_SMI)
def test_a_pod_that_has_its_gpu_but_no_nvidia_smi_is_proven(runtime):
    outcome, left = on_a_node_without_nvidia_smi(runtime, 0, "GPU 1: /dev/nvidia1\n")

    assert (outcome.result, outcome.gpus, left) == ("proven", ["GPU 1: /dev/nvidia1"], [])


@pytest.mark.parametrize(
    ("exit_code", "log", "code"),
    [
        (1, "libcuda.so isn't mounted", "runtime-not-selected"),
        (0, "GPU 0: /dev/nvidia0\nGPU 1: /dev/nvidia1", "gpus-exposed-to-all-pods"),
    ],
)
def test_without_nvidia_smi_a_pod_still_needs_the_driver_and_exactly_one_gpu(exit_code, log, code):
    outcome, _left = on_a_node_without_nvidia_smi("containerd", exit_code, log)

    assert (outcome.result, outcome.finding["code"]) == ("failed", code)
    assert log.splitlines()[-1] in outcome.finding["evidence"]


@pytest.mark.parametrize(
    ("libraries", "devices", "expected"),
    [
        (["libcuda", "libnvidia-ml"], ["ctl", "3"], (0, "GPU 3: nvidia3")),
        (["libnvidia-ml"], ["ctl", "3"], (1, "libcuda.so isn't mounted")),
        (["libcuda", "libnvidia-ml"], ["ctl"], (1, "nvidia[0-9]* is missing")),
        (["libcuda", "libnvidia-ml"], ["3"], (1, "nvidiactl is missing")),
    ],
)
def test_the_script_that_lists_devices(tmp_path, libraries, devices, expected):
    (tmp_path / "mountinfo").write_text("".join(f"1 2 0:3 / /usr/lib/{name}.so.550.163.01 ro\n" for name in libraries))
    for device in devices:
        (tmp_path / f"nvidia{device}").symlink_to("/dev/null")
    *shell, script = gpu_pod.LIST_DEVICES
    script = script.replace("/proc/self/", "").replace("/dev/", "")

    ran = subprocess.run([*shell, script], cwd=tmp_path, capture_output=True, text=True, check=False)

    assert (ran.returncode, ran.stdout.strip()) == expected
