"""What a fault of the hardware does to site, to an upgrade and to the doctor; and when a proof lapses."""

import json
from dataclasses import replace
from unittest import mock

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import pod_health, start_failures
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.steps import (
    RunTestPods,
    WaitForGpus,
    WithdrawProofs,
)
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure
from ansible_collections.gpuready.nvidia.plugins.module_utils._health import readings, rules
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube.failures import ApiFailure
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._doctor import bundle, report
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._doctor.sources import loading
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade import known_faults, move, post_upgrade
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.table import Ending, Table

from support import health, plans
from support.hosts import codes

FAILED_REMAP, NEEDS_RESET = {"remapped_rows/remapped_row_failure": "Yes"}, {"gpu_recovery_action": "Reset"}


def observed(*members, nodes=None):
    cluster = plans.cluster(*(nodes or map(plans.proven, members)), operator=plans.operator(), has_nfd=True)
    return plans.observed(*members, cluster=cluster, release=plans.release(values={}))


def results(seen):
    return {name: row.result for name, row in Table(Ending(seen, fleet.plan(seen))).rows().items()}


def test_a_faulty_node_fails_its_row_loses_its_proof_and_holds_up_no_other():
    sound, new, faulty = health.member({}), health.member({}, name="gpu-2"), health.member(FAILED_REMAP, name="gpu-3")
    seen = observed(
        sound, new, faulty, nodes=[plans.proven(sound), {**plans.proven(new), "proof": None}, plans.proven(faulty)]
    )

    steps = {type(step): step.nodes for step in fleet.plan(seen)["cluster"]["steps"]}

    assert steps == {WithdrawProofs: ["gpu-3"], WaitForGpus: ["gpu-1", "gpu-2"], RunTestPods: ["gpu-2"]}
    assert results(observed(sound, faulty)) == {"gpu-1": "proven earlier", "gpu-3": "failed: gpu-memory-error"}


@pytest.mark.parametrize(("fault", "has_steps"), [(FAILED_REMAP, True), (NEEDS_RESET, False)])
def test_a_faulty_host_is_still_set_up_unless_its_gpu_waits_for_a_reset(fault, has_steps):
    planned = plans.plan(health.member(fault, runtime=plans.runtime()), cluster=plans.cluster())["hosts"]["gpu-1"]

    assert (bool(planned["steps"]), planned["refusals"]) == (has_steps, [] if has_steps else ["gpu-reset-required"])


@pytest.mark.parametrize(
    ("now", "node", "lapses"),
    [
        (health.member({}), {}, False),
        (health.member({"temperature/gpu_temp": "70 C"}, log="NVRM: Xid (PCI:0000:01:00): 31, MMU Fault"), {}, False),
        (health.member({"remapped_rows/remapped_row_corr": "1"}), {}, True),
        (health.member({}, changed_at={"files": 2**40 + 1, "spec_folder": 0}), {}, True),
        (health.member({}, changed_at={"files": 0, "spec_folder": 2**40 + 1}), {}, True),
        (
            health.member({}, changed_at={"files": 0, "spec_folder": 2**40 + 1}),
            {"resources": {"gpu.nvidia.com": 1}},
            False,
        ),
        (health.member({}), {"proof_coverage": None}, True),
    ],
    ids=["nothing", "a workload's doing", "a new error", "a program", "a spec", "a DRA claim", "a proof without CUDA"],
)
def test_when_a_proof_lapses(now, node, lapses):
    planned = fleet.plan(observed(now, nodes=[{**plans.proven(health.member({})), **node}]))

    assert planned["cluster"]["prove"] == ["gpu-1"] * lapses


HOOK_FAILS = "failed to create shim task: error running createContainer hook #0: fork/exec /usr/bin/nvidia-cdi-hook: exec format error"
OWN_FAULT = 'unable to start container process: exec: "nvidia-train": executable file not found in $PATH'
NEW_CUDA = "error running hook #0: nvidia-container-cli: requirement error: unsatisfied condition: cuda>=13.2"
NO_DNS = 'pod: "nvidia-container-toolkit-daemonset-b5bw8_gpu-operator". kubelet does not have ClusterDNS IP configured'
NAME_TAKEN = 'failed to reserve sandbox name "nvidia-container-toolkit-daemonset-b5bw8_gpu-operator"'
WHEN = "2026-12-30T06:00:00Z"


def pod(phase="Failed", limit="nvidia.com/gpu", message=None, **status):
    ended = {"terminated": {"reason": "StartError", "message": message, "finishedAt": WHEN}}
    status |= {"containerStatuses": [{"name": "job", "state": ended}]} if message else {}
    spec = {"nodeName": "gpu-1", "containers": [{"resources": {"limits": {limit: 1}}}]}
    return {
        "metadata": {"name": "job", "namespace": "ml", "creationTimestamp": "2020-01-01T00:00:00Z"},
        "spec": spec,
        "status": {"phase": phase, **status},
    }


def event(message, reason="Failed"):
    return {"reason": reason, "message": message, "source": {"host": "gpu-1"}, "lastTimestamp": WHEN}


@pytest.mark.parametrize(
    ("pods", "events", "has_failed"),
    [
        ([pod(message=HOOK_FAILS)], [], True),
        ([pod(reason="UnexpectedAdmissionError", startTime=WHEN)], [], True),
        ([pod("Pending")], [], True),
        (
            [],
            [event("Error: CDI device injection failed: unresolvable CDI devices k8s.device-plugin.nvidia.com/gpu=0")],
            True,
        ),
        (
            [pod(message=OWN_FAULT), pod(message=NEW_CUDA), pod("Pending", limit="cpu"), pod(reason="Evicted")],
            [],
            False,
        ),
        ([], [event('Failed to pull image "nvcr.io/nvidia/k8s/nvidia-cuda:12"'), event(OWN_FAULT)], False),
        ([], [event('no runtime for "nvidia" is configured', "FailedCreatePodSandBox")], True),
        ([], [event("Failed to prepare dynamic resources: gpu.nvidia.com", "FailedPrepareDynamicResources")], True),
        ([], [event(NO_DNS, "MissingClusterDNS")], False),
        ([], [event('error killing pod: failed to "KillContainer" for "nvidia-client"', "FailedKillPod")], False),
        ([], [event(NAME_TAKEN, "FailedCreatePodSandBox")], False),
    ],
)
def test_which_pods_count_as_having_failed_to_start_for_their_nodes_sake(pods, events, has_failed):
    api = mock.Mock(items=lambda path, **_: pods if path.endswith("pods") else events)

    assert list(start_failures.latest(api)) == ["gpu-1"] * has_failed


def test_credentials_that_may_not_list_pods_still_plan():
    assert start_failures.latest(mock.Mock(**{"items.side_effect": ApiFailure(403, "pods", "forbidden")})) == {}


@pytest.mark.parametrize(("message", "code"), [(HOOK_FAILS, "stale-runtime-binary"), (OWN_FAULT, None)])
def test_a_node_whose_gpus_such_a_pod_holds_is_broken_and_not_busy(message, code):
    assert (start_failures.of_holders([pod("Running", message=message)]) or {}).get("code") == code


@pytest.mark.parametrize(
    ("before", "after", "is_rollback", "worse"),
    [
        ([{}, {}], [{}, FAILED_REMAP], False, ["gpu-memory-error"]),
        ([FAILED_REMAP, {}], [FAILED_REMAP, {}], False, []),
        ([FAILED_REMAP, {}], [FAILED_REMAP, FAILED_REMAP], False, ["gpu-memory-error"]),
        ([{}, {"remapped_rows/remapped_row_pending": "Yes"}], [{}, FAILED_REMAP], False, ["gpu-memory-error"]),
        ([{}, {}], [{}, FAILED_REMAP], True, []),
    ],
)
def test_an_upgrade_fails_only_a_host_that_got_worse(before, after, is_rollback, worse):
    way = {"on_host": {"before": move.state_of(health.member(*before).snapshot)}, "is_rollback": is_rollback}
    try:
        findings = post_upgrade.compare_health(health.member(*after), way) or []
    except Failure as failure:
        findings = failure.findings

    assert codes(findings) == worse
    assert all("0000:01" not in finding["cause"] for finding in findings)


GSP_TIMEOUT = "[ 9.1] NVRM: Xid (PCI:0000:01:00): 119, Timeout\n"


@pytest.mark.parametrize(
    ("before", "after", "worse"),
    [
        ({}, {"log": GSP_TIMEOUT}, ["gpu-xid"]),
        ({"log": GSP_TIMEOUT}, {"log": GSP_TIMEOUT}, []),
        ({"links": health.nvlinks((18, 0), (18, 0))}, {"links": health.nvlinks((0, 0), (0, 0))}, ["nvlink-down"]),
        ({"links": health.nvlinks((18, 0), (17, 1))}, {"links": health.nvlinks((18, 0), (9, 9))}, ["nvlink-down"]),
        ({"links": health.nvlinks((18, 0), (9, 9))}, {"links": health.nvlinks((18, 0), (17, 1))}, []),
    ],
)
def test_what_alone_might_be_old_or_meant_is_an_error_if_an_upgrade_brought_it(before, after, worse):
    gpus = [{"gpu_recovery_action": "None"}] * 2
    way = {"on_host": {"before": move.state_of(health.member(*gpus, **before).snapshot)}, "is_rollback": False}
    try:
        findings = post_upgrade.compare_health(health.member(*gpus, **after), way) or []
    except Failure as failure:
        findings = failure.findings

    assert codes(findings) == worse


def test_a_fault_from_before_an_upgrade_is_a_warning_also_when_the_upgrade_is_resumed():
    seen = observed(faulty := health.member({}, FAILED_REMAP))
    seen.cluster["nodes"][0]["gpu_counts"] |= {"offered": 2, "unhealthy": {"nvidia.com/gpu": 1}}
    known = known_faults.of_fleet(seen)
    unloaded = health.member({}, {}, health=None, upgrade={"before": move.state_of(faulty.snapshot)})

    assert results(replace(seen, known_faults=known)) == {"gpu-1": "faulty, not tested"}
    assert known_faults.of_fleet(observed(unloaded)) == known
    assert known_faults.faulty_gpus(faulty.snapshot) == ["GPU-1"]


@pytest.mark.parametrize(("printed", "expected"), [("", ["warning"]), ("=== next ===\n", ["error"])])
def test_in_a_pod_a_hung_nvidia_smi_is_told_from_a_shell_that_never_started(printed, expected):
    read = pod_health.read(mock.Mock(**{"execute.return_value": printed}), {"gpu-1": ["ns", "pod", "plugin"]}, 5)

    assert [fault.severity for fault in rules.faults(read["gpu-1"])] == expected


def judged(path, content):
    path.write_bytes(content)
    return report.make(loading.load(str(path)))


SAVED = health.report({}, FAILED_REMAP)


@pytest.mark.parametrize(
    "content",
    [
        SAVED.encode(),
        SAVED.replace("\n", "\r\n").encode("utf-16"),
        SAVED.encode("utf-8-sig"),
        f"root@gpu-1:~# nvidia-smi -q -x\n{SAVED}WARNING: something\n".encode(),
        (health.report({}, {}) + SAVED).encode(),
        SAVED.replace("</gpu>", "<processes><process_name>a&b<</process_name></processes></gpu>").encode(),
    ],
    ids=["as it is", "from PowerShell", "with a mark", "from a terminal", "the last of a loop", "an odd process"],
)
def test_the_doctor_judges_a_saved_report(tmp_path, content):
    diagnosis = judged(tmp_path / "gpu-7.xml", content)

    assert [(finding["subject"], finding["code"]) for finding in diagnosis["findings"]] == [
        ("gpu-7.xml", "gpu-memory-error")
    ]
    assert report.headline(diagnosis) == "1 error; 0 of 1 GPU hosts are sound."


def test_a_healthy_saved_report_is_ready(tmp_path):
    assert (
        report.headline(judged(tmp_path / "ok", health.report({}).encode())) == "No fault; 1 of 1 GPU hosts are sound."
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SAVED[:-100], "cut short"),
        (SAVED.replace("</uuid>", "</id>"), "damaged"),
        ('<!DOCTYPE a [<!ENTITY x "y">]><nvidia_smi_log><gpu>&x;</gpu></nvidia_smi_log>', "damaged"),
        ("<nvidia_smi_log><attached_gpus>0</attached_gpus></nvidia_smi_log>", "no GPU"),
    ],
)
def test_a_saved_report_that_cannot_be_judged_is_refused(tmp_path, text, said):
    with pytest.raises(Failure, match=f"bundle-invalid.*{said}"):
        judged(tmp_path / "saved.xml", text.encode())


def test_a_bundle_has_no_serial_number():
    host = health.member({"serial": "1650522003820"}).snapshot
    host["machine"]["serial"] = "1650522003820"

    made = bundle.make(
        "", {"gpu-1": host}, {}, None, [], {"gpu-2": readings.of_answers(health.report({"serial": "1650522003820"}))}
    )

    assert "1650522003820" not in json.dumps(made)
