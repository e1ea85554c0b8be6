"""What a test pod's ending makes of a node, and which pod comes next. The lab has the real pods."""

import subprocess
from unittest import mock

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import cuda_sample, gpu_pod, pod_jobs
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.free_gpus import Free, FreeGpus
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.gpu_pod import Job, Request, Template
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.node_test import NodeTest
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube.failures import ApiFailure

from support.verdicts import GPU, offering

VALIDATOR = Template("gpu-operator", "nvcr.io/nvidia/gpu-operator:v26.7.0", has_sample=True, timeout=60)
PLUGIN = Template("kube-system", "mirror.example/gpu/nvidia/k8s-device-plugin:v0.20.0", timeout=60)
PASSED, NO_SAMPLE = "[Vector addition of 50000 elements]\nTest PASSED\nDone\n", "The image has no CUDA sample.\n"
UNPULLED = {
    "phase": "Pending",
    "containerStatuses": [{"name": "test-0", "state": {"waiting": {"reason": "ErrImagePull"}}}],
}
UNSCHEDULED = {
    "phase": "Pending",
    "conditions": [{"type": "PodScheduled", "status": "False", "message": "Insufficient"}],
}


def listing(number, driver="580.178.04"):
    return (
        f"GPU 0: NVIDIA H100 (UUID: GPU-{number})\nNVRM version: NVIDIA UNIX x86_64 Kernel Module  {driver}  Release\n"
    )


def failure(reason):
    return f"Failed to allocate device vector A (error code {reason})!\n"


class Api:
    """Its pod at once has the status, or the containers' logs, that it is given."""

    def __init__(self, outcome):
        self._outcome, self.pods = outcome, []

    def create(self, _folder, pod):
        status = self._outcome
        if isinstance(status, list):
            codes = [int("Failed" in str(log) or "mounted" in str(log)) for log in status]
            ends = [{"terminated": {"exitCode": code, "finishedAt": "2026-12-30T06:00:00Z"}} for code in codes]
            states = [{"name": f"test-{number}", "state": state} for number, state in enumerate(ends)]
            status = {"phase": "Failed" if any(codes) else "Succeeded", "containerStatuses": states}
        self.pods.append({**pod, "metadata": {**pod["metadata"], "namespace": "test"}, "status": status})

    def log(self, _pod, container, *_, **__):
        log = self._outcome[int(container[-1])]
        answer = log.pop(0) if isinstance(log, list) else log
        if isinstance(answer, Exception):
            raise answer
        return answer

    def pages(self, path, **_):
        return [{"items": self.list(path), "metadata": {}}]

    def list(self, path, **_):
        return self.pods if path.endswith("/pods") else []

    items = list

    def delete(self, *_, **__):
        self.pods.clear()


def run_test(*outcomes, template=VALIDATOR, free=None, image=None, excused=(), labels=None, devices=()):
    """The node's outcome, and the image and number of containers of each of its pods."""
    frees = free or [Free([GPU] * 2, 2, True, False, False, [])]
    free_gpus = mock.Mock(of=lambda _node: frees.pop(0) if len(frees) > 1 else frees[0])
    node = {"metadata": {"name": "gpu-1", "labels": labels}}
    test, ending, jobs = NodeTest(node, list(devices), free_gpus, template, image, excused).run(), None, []
    with mock.patch("time.sleep"), mock.patch.object(pod_jobs, "_PATIENCE_SECONDS", 0):
        try:
            while True:
                jobs.append(job := test.send(ending))
                (ending,) = pod_jobs.run(api := Api(outcomes[len(jobs) - 1]), [job], lambda _job: bool(free))
                assert api.pods == []
        except StopIteration as end:
            assert len(jobs) == len(outcomes)
            return end.value, [(job.using.image, len(job.requests)) for job in jobs]


def both(text, **options):
    return [listing(number, **options) + text for number in range(2)]


def brief(outcome):
    return outcome.result, [finding["code"] for finding in outcome.findings], len(outcome.gpus)


@pytest.mark.parametrize(
    ("logs", "expected"),
    [
        (both(PASSED), ("proven", [], 2)),
        ([f"GPU {minor}: /dev/nvidia{minor}\n{PASSED}" for minor in (0, 1)], ("proven", [], 2)),
        (
            [f"GPU 0: A100 (UUID: GPU-0)\n  MIG 1g.5gb Device 0: (UUID: MIG-{part})\n{PASSED}" for part in "ab"],
            ("proven", [], 2),
        ),
        ([f"GPU 0: Orin (nvgpu) (UUID: 54d0709b-{part})\n{PASSED}" for part in "ab"], ("proven", [], 2)),
        ([listing(0) + PASSED] * 2, ("failed", ["gpu-not-seen"], 0)),
        ([listing(0) + PASSED, listing(0) + listing(1) + PASSED], ("failed", ["gpus-exposed-to-all-pods"], 0)),
        (
            [listing(0) + PASSED, "GPU 0: A100\n  MIG 1g Device 0\n  MIG 1g Device 1\n"],
            ("failed", ["gpus-exposed-to-all-pods"], 0),
        ),
        ([listing(0) + PASSED, ""], ("failed", ["gpu-not-seen"], 0)),
        ([listing(0) + PASSED, "libcuda.so isn't mounted"], ("failed", ["runtime-not-selected"], 0)),
        ([listing(0) + PASSED, listing(1) + failure("initialization error")], ("failed", ["cuda-failed"], 0)),
        (both(failure("system not yet initialized")), ("failed", ["fabric-manager"] * 2, 0)),
        (
            both(failure("CUDA driver version is insufficient for CUDA runtime version")),
            ("failed", ["cuda-failed"] * 2, 0),
        ),
    ],
)
def test_each_container_must_compute_on_a_gpu_of_its_own(logs, expected):
    assert brief(run_test(logs)[0]) == expected


GONE = ApiFailure(0, "the API", "Connection refused")


@pytest.mark.parametrize(("answers", "result"), [([GONE, listing(1) + PASSED], "proven"), ([GONE, GONE], "failed")])
def test_an_unreadable_log_is_read_once_more(answers, result):
    assert run_test([listing(0) + PASSED, list(answers)])[0].result == result


@pytest.mark.parametrize(
    "first",
    [
        both(failure("CUDA-capable device(s) is/are busy or unavailable")),
        both("Failed to launch vectorAdd kernel (error code named symbol not found)!\n"),
        both(failure("CUDA driver version is insufficient for CUDA runtime version"), driver="535.309.01"),
    ],
    ids=["Volta", "Pascal", "an old driver"],
)
def test_a_build_that_does_not_suit_is_followed_by_an_older_one(first):
    outcome, pods = run_test(first, both(PASSED))

    assert (brief(outcome), pods[1]) == (("proven", [], 2), ("nvcr.io/nvidia/gpu-operator:v26.3.3", 2))
    assert brief(run_test(first, UNPULLED)[0]) == ("not run", ["test-not-run"], 0)


def test_a_modern_gpu_that_is_unavailable_has_failed():
    labels = {"nvidia.com/gpu.compute.major": "9", "nvidia.com/gpu.compute.minor": "0"}

    assert (
        run_test(both(failure("CUDA-capable device(s) is/are busy or unavailable")), labels=labels)[0].result
        == "failed"
    )


def test_a_plugin_alone_gets_the_sample_from_its_own_registry_or_only_lists_the_gpus():
    assert run_test(both(PASSED), template=PLUGIN)[1] == [("mirror.example/gpu/nvidia/gpu-operator:v26.3.3", 2)]
    outcome, pods = run_test(UNPULLED, both(NO_SAMPLE), template=PLUGIN)
    assert (brief(outcome), pods[1][0]) == (("not run", ["test-not-run"], 0), PLUGIN.image)
    assert run_test(UNPULLED, ["libcuda.so isn't mounted"] * 2, template=PLUGIN)[0].result == "failed"


def test_a_users_image_comes_first_and_must_exist():
    outcome, pods = run_test(both(NO_SAMPLE), both(PASSED), image="debian")

    assert (outcome.result, [image for image, _count in pods]) == ("proven", ["debian", VALIDATOR.image])
    assert brief(run_test(UNPULLED, image="typo")[0]) == ("failed", ["image-pull-failed"], 0)


def test_a_jetson_has_no_build_and_is_not_called_proven():
    free = [Free([GPU], 1, True, False, False, [])]

    assert run_test(["GPU 0: /dev/nvhost-gpu\n"], template=PLUGIN, free=free)[0].result == "not run"


def test_a_pod_that_loses_a_race_asks_for_what_is_left():
    all_free, one, none = (Free([GPU] * count, 2, True, False, False, []) for count in (2, 1, 0))

    outcome, pods = run_test(UNSCHEDULED, [listing(1) + PASSED], free=[all_free, one])

    assert (brief(outcome), outcome.total, [count for _image, count in pods]) == (("proven", [], 1), 2, [2, 1])
    assert brief(run_test(UNSCHEDULED, free=[all_free, none])[0]) == ("busy", ["node-busy"], 0)


def test_a_pod_that_may_not_have_them_all_takes_one_and_says_so():
    assert brief(run_test(UNSCHEDULED, [listing(0) + PASSED])[0]) == ("proven", ["test-not-run"], 1)


def test_a_shared_gpu_that_others_have_filled_is_no_fault():
    shared = [Free([GPU] * 2, 2, False, True, False, [{"metadata": {}}])]

    assert brief(run_test([listing(0) + PASSED, listing(1) + failure("out of memory")], free=shared)[0]) == (
        "proven",
        [],
        1,
    )
    assert run_test([listing(0) + PASSED, listing(1) + failure("out of memory")])[0].result == "proven"


def test_a_gpu_that_was_faulty_before_is_excused():
    logs = [listing(0) + PASSED, listing(1) + failure("uncorrectable ECC error encountered")]

    assert brief(run_test(logs, excused=["GPU-1"])[0]) == ("proven", [], 1)


@pytest.mark.parametrize(("allocated", "state"), [(["gpu-1"], "passed"), ([], "passed"), (["gpu-0"], "failed")])
def test_a_container_must_see_the_gpu_that_its_claim_got(allocated, state):
    devices = [{"name": f"gpu-{number}", "attributes": {"uuid": {"string": f"GPU-{number}"}}} for number in range(2)]
    container = pod_jobs.Container(0, 0, listing(1) + PASSED, allocated, {"evidence": []})

    assert (
        cuda_sample.judge(container, "", {"metadata": {"name": "gpu-1"}}, devices, has_other_users=False).state == state
    )


@pytest.mark.parametrize(
    ("offered", "labels", "held", "expected"),
    [
        ({GPU: "8"}, {"gpu.count": 8}, 3, (5, 8, True)),
        ({GPU: "8"}, {"gpu.count": 2, "gpu.replicas": 4}, 0, (2, 2, False)),
        ({GPU: "8"}, {"gpu.count": 2, "gpu.replicas": 4}, 7, (1, 2, False)),
        ({GPU: "1", "nvidia.com/mig-1g.10gb": "7"}, {}, 1, (7, 8, True)),
    ],
)
def test_one_container_for_each_free_device(offered, labels, held, expected):
    holder = {"metadata": {}, "spec": {"containers": [{"resources": {"limits": {GPU: held}}}]}}

    free = FreeGpus(mock.Mock(list=lambda *_, **__: [holder]), offering(offered, labels)).of("gpu-1")

    assert (len(free.resources), free.total, free.is_exclusive) == expected


def test_under_dra_each_container_has_a_claim():
    job = Job("gpu-1", VALIDATOR, "", (Request("gpu.nvidia.com"),) * 2)

    spec = gpu_pod.manifest(job, "pod")["spec"]

    assert [entry["resourceClaimName"] for entry in spec["resourceClaims"]] == [
        claim["metadata"]["name"] for claim in gpu_pod.claims(job, "pod")
    ]
    assert [container["resources"] for container in spec["containers"]] == [
        {"claims": [{"name": f"test-{number}"}]} for number in (0, 1)
    ]


@pytest.mark.parametrize(
    ("libraries", "devices", "expected"),
    [
        (["libcuda", "libnvidia-ml"], ["ctl", "3"], (0, f"GPU 3: nvidia3\n{NO_SAMPLE}".strip())),
        (["libnvidia-ml"], ["ctl", "3"], (1, "libcuda.so isn't mounted")),
        (["libcuda", "libnvidia-ml"], ["ctl"], (1, "nvidia[0-9]* is missing")),
        (["libcuda", "libnvidia-ml"], ["3"], (1, "nvidiactl is missing")),
    ],
)
def test_without_nvidia_smi_the_script_lists_devices(tmp_path, libraries, devices, expected):
    (tmp_path / "mountinfo").write_text("".join(f"1 2 0:3 / /usr/lib/{name}.so.550.163.01 ro\n" for name in libraries))
    for device in devices:
        (tmp_path / f"nvidia{device}").symlink_to("/dev/null")
    script = cuda_sample.SCRIPT.replace("command -v nvidia-smi", "false")
    for folder in ("/proc/self/", "/proc/driver/", "/dev/", "/usr/bin/"):
        script = script.replace(folder, "")

    ran = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)

    assert (ran.returncode, ran.stdout.strip()) == expected
