"""Causes that show in another pod, in the kernel's log or in a journal, and remedies with the real names in them."""

import json
import re

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._causes import catalogue
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import summary
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.rules import (
    missing_pods,
    node_services,
    nodes,
    operator,
    other_pods,
    pods,
    related,
)
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.rules.cluster import stuck_pods
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import merged
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._doctor import report
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._doctor.sources import loading
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._verdict import concerning

from lab import paths
from support.clusters import DRIVER, PLUGIN, TOOLKIT, VALIDATOR, capture, crash, enlarged, label, pod_of

CASES = paths.OUTSIDE_DATA / "cases"
NO_FABRIC = "Starting NVIDIA fabric manager daemon for NVLink5+...\nUnknown option: /usr/share/nvidia/nvswitch/fabricmanager.cfg\nUsage: /usr/bin/nvidia-fabricmanager-start.sh"


@pytest.mark.skipif(not CASES.exists(), reason="../shared has the public reports")
@pytest.mark.parametrize("case", sorted(CASES.glob("*")), ids=lambda path: path.name)
def test_a_public_report_gets_its_true_cause(case):
    expected = json.loads((case / "case.json").read_text())["expect"]

    found = report.make(loading.load(str(case / "bundle.json.gz")))

    first = next(finding for finding in found["findings"] if expected.get("pod", "") in json.dumps(finding))
    assert re.search(
        "|".join(expected["any_of"]), " ".join(first[part] for part in ("code", "cause", "remedy")).lower()
    )
    assert found["ready"] == expected.get("ready", found["ready"])


@pytest.mark.parametrize(("is_stuck", "severity"), [(True, "error"), (False, "warning")])
def test_a_ready_drivers_failure_is_an_error_only_where_the_node_is_stuck(is_stuck, severity):
    cluster = crash(capture(), VALIDATOR) if is_stuck else capture()
    cluster.logs[pod_of(cluster, DRIVER)["metadata"]["name"]] = related.telling_part(
        {"current": NO_FABRIC, "previous": ""}
    )

    first = summary.status(cluster)["findings"][0]

    assert (first["severity"], first["code"]) == (severity, "fabric-manager")


def test_the_kernels_log_explains_a_driver_that_fails_without_a_word():
    cluster = crash(capture(), DRIVER)
    cluster.kernel_logs["gpu-1"] = ["NVRM: This PCI I/O region assigned to your NVIDIA device is invalid:"]

    assert summary.status(cluster)["findings"][0]["code"] == "pci-bar-unassigned"


@pytest.mark.parametrize(
    ("containerd", "kubelet", "said"),
    [
        (
            ("failed", ["containerd: unsupported config version 4"]),
            ("activating", []),
            "since its containerd is down: ",
        ),
        (
            ("inactive", ["containerd: unsupported config version 4"]),
            ("activating", []),
            "`systemctl restart containerd`",
        ),
        (("active", []), ("active", ["an error that isn't known"]), None),
    ],
)
def test_the_first_service_that_is_down_is_the_cause(containerd, kubelet, said):
    units = {"containerd": containerd, "kubelet": kubelet}
    host = {"node_services": {name: {"state": state, "journal": journal} for name, (state, journal) in units.items()}}

    finding = node_services.why_not_ready(host, "gpu-1")

    assert said in finding["cause"] + finding["remedy"] if said else finding is None


def finding_of_kubelet(state, *journal):
    return node_services.why_not_ready({"node_services": {"kubelet": {"state": state, "journal": [*journal]}}}, "gpu-1")


@pytest.mark.parametrize("systemd_said", [[], ["kubelet.service: Failed with result 'exit-code'."]])
def test_a_kubelet_config_that_doesnt_parse_is_named(systemd_said):
    crash = (
        'E1231 21:00:53.135360    2182 run.go:72] "command failed" err="failed to load kubelet config file, path:'
        " /root/broken.yaml, error: failed to load Kubelet config file /root/broken.yaml, error failed to decode:"
        " couldn't get version/kind; json parse error: unexpected end of JSON input\""
    )

    finding = finding_of_kubelet("activating", crash, *systemd_said)

    assert (finding["code"], "/root/broken.yaml" in finding["remedy"]) == ("node-service-failed", True)


def test_a_service_is_never_explained_as_a_pod():
    examples = [known.example for known in catalogue.PATTERNS if known.code == "pod-not-ready"]

    findings = [finding_of_kubelet(state, line) for line in examples for state in ("activating", "active")]

    codes = {finding["code"] for finding in findings if finding}
    assert ("node-service-failed" in codes, "pod-not-ready" in codes) == (True, False)


def test_nodes_with_one_cause_share_a_finding_and_each_keeps_its_own_command():
    cluster = enlarged(capture(), 3)
    for node in cluster.nodes[1:]:
        node["spec"] = {"unschedulable": True}

    (finding,) = (one for one in merged(summary.status(cluster)["findings"]) if one["code"] == "node-cordoned")

    assert (finding["subjects"], "`kubectl uncordon gpu-2`" in finding["remedy"]) == (["gpu-2", "gpu-3"], True)
    assert "`kubectl uncordon gpu-3`" in concerning([finding], ["gpu-3"], ["gpu-1", "gpu-2", "gpu-3"])[0]["remedy"]


def logging(cluster, prefix, log):
    pod = next(pod for pod in cluster.pods if pod["metadata"]["name"].startswith(prefix))
    cluster.logs[pod["metadata"]["name"]] = {"current": log, "previous": ""}
    return cluster


def without(cluster, daemonset):
    cluster.daemonsets = [own for own in cluster.daemonsets if own["metadata"]["name"] != daemonset]
    return cluster


def warned(cluster, daemonset, message):
    about = {"uid": pod_of(cluster, daemonset)["metadata"]["uid"]}
    cluster.events.append({"metadata": {}, "type": "Warning", "message": message, "involvedObject": about})
    return cluster


STOPPED = {"lastState": {"terminated": {"exitCode": 0}}}
HOOKED = "error running hook: exit status 1, stderr: nvidia-container-cli: initialization error: nvml error: driver not loaded"
NO_PSP = 'no matches for kind "PodSecurityPolicy" in version "policy/v1beta1"'
NO_LINKS = "error creating symlink creator: failed to load NVIDIA kernel modules"


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        (crash(capture(), PLUGIN, **STOPPED), "SystemdCgroup"),
        (warned(crash(capture(), PLUGIN, **STOPPED), PLUGIN, "Liveness probe failed: no"), "startup probe"),
        (crash(capture(), DRIVER, HOOKED), "nvidia is the default runtime"),
        (crash(crash(capture(), TOOLKIT), VALIDATOR, NO_LINKS), "/dev/char"),
        (logging(without(capture(), VALIDATOR), "gpu-operator-9", NO_PSP), "too old for this Kubernetes"),
        (crash(capture(), PLUGIN), "keeps failing"),
    ],
    ids=["stopped from outside", "a probe", "a hooked driver", "a sibling's log", "the operator's log", "nothing more"],
)
def test_a_cause_that_its_own_log_does_not_state(cluster, said):
    assert said in summary.status(cluster)["findings"][0]["cause"]


def on(cluster, **info):
    cluster.nodes_by_name["gpu-1"]["status"]["nodeInfo"] |= info
    return cluster


def first_words(cluster):
    first = summary.status(cluster)["findings"][0]
    return f"{first['cause']} {first['remedy']}"


@pytest.mark.parametrize(
    ("log", "is_the_probe"),
    [
        ('level=info msg="Error getting metrics"\nlevel=info msg=Starting', True),
        ("fatal: no such thing", False),
        ("", False),
    ],
)
def test_a_probe_is_blamed_for_an_exit_with_1_only_after_a_log_without_a_complaint(log, is_the_probe):
    cluster = warned(crash(capture(), PLUGIN, log), PLUGIN, "Liveness probe failed: no")

    assert ("startup probe" in first_words(cluster)) == is_the_probe


@pytest.mark.parametrize(("nri", "has_toolkit"), [(True, False), (True, True), (False, False)])
def test_nri_is_the_cause_only_on_a_node_without_the_toolkits_pod(nri, has_toolkit):
    cluster = crash(capture(), PLUGIN, "failed to create resource manager: unsupported strategy auto")
    cluster.policy["spec"]["cdi"]["nriPluginEnabled"] = nri
    label(cluster, gpu_deploy_container__toolkit=str(has_toolkit).lower())

    assert ("NRI plugin" in first_words(cluster)) == (nri and not has_toolkit)


@pytest.mark.parametrize("system", ["Talos (v1.9.0)", "Ubuntu 24.04"])
def test_an_immutable_system_gets_only_remedies_that_work_there(system):
    no_headers = crash(capture(), DRIVER, "Could not resolve Linux kernel version")
    no_runtime = crash(capture(), PLUGIN, "fork/exec /usr/bin/nvidia-container-runtime: no such file or directory")
    label(no_runtime, gpu_deploy_container__toolkit="false")

    for cluster in (no_headers, no_runtime):
        assert ("system extensions" in first_words(on(cluster, osImage=system))) == system.startswith("Talos")


@pytest.mark.parametrize("is_validated", [True, False])
def test_a_running_pod_without_the_driver_is_stale_only_if_the_validator_got_it(is_validated):
    cluster = capture()
    logging(cluster, pod_of(cluster, PLUGIN)["metadata"]["name"], "error initializing NVML: ERROR_LIBRARY_NOT_FOUND")
    cluster.nodes_by_name["gpu-1"]["status"]["allocatable"] = {}
    if not is_validated:
        crash(cluster, VALIDATOR)

    found = related.explained(cluster, nodes.offers_nothing("gpu-1", None), "resources", [])

    assert found["code"] == "runtime-not-selected"
    assert ("while the driver was away" in found["cause"]) == is_validated


@pytest.mark.parametrize(("has_workers", "has_labels"), [(False, False), (True, False), (False, True)])
def test_nfd_is_said_to_be_absent_only_without_any_trace_of_it(has_workers, has_labels):
    cluster = capture() if has_workers else without(capture(), "gpu-operator-node-feature-discovery-worker")
    for node in [] if has_labels else cluster.nodes:
        node["metadata"]["labels"] = {}

    assert ("isn't installed" in nodes.no_labels(cluster, "cluster")["cause"]) == (not has_workers and not has_labels)


@pytest.mark.parametrize(("reason", "expected"), [("OOMKilled", [("warning", "node-exhausted")]), ("Error", [])])
def test_a_ready_pod_that_was_once_killed_for_its_memory_is_a_warning(reason, expected):
    cluster = capture()
    container = pod_of(cluster, PLUGIN)["status"]["containerStatuses"][0]
    container.update(restartCount=1, lastState={"terminated": {"reason": reason, "exitCode": 137}})

    assert [(one["severity"], one["code"]) for one in other_pods.added(cluster, [], [])] == expected


@pytest.mark.parametrize(
    ("refusal", "said"),
    [("PodSecurityPolicy: unable to admit pod: []", "get psp"), ('violates PodSecurity "baseline"', "enforce=")],
)
def test_only_pod_security_admission_is_lifted_by_a_label(refusal, said, monkeypatch):
    cluster = capture()
    monkeypatch.setattr(type(cluster), "warnings", lambda *_: [f"pods is forbidden: {refusal}"])

    assert said in pods.refused(cluster, cluster.daemonsets[0], "gpu-1")["remedy"]


@pytest.mark.parametrize(
    ("version", "code"), [("v1.9.3", "kubernetes-unsupported"), ("v1.10.0", "kubelet-dir-mismatch")]
)
def test_the_kubelets_version_tells_why_a_plugin_cannot_register(version, code):
    cluster = crash(capture(), PLUGIN)
    pod = pod_of(cluster, PLUGIN)
    cluster.logs[pod["metadata"]["name"]] = {"current": "Could not register device plugin: timed out", "previous": ""}
    cluster.nodes_by_name["gpu-1"]["status"]["nodeInfo"]["kubeletVersion"] = version

    assert pods.not_running(cluster, pod, "The pod")["code"] == code


@pytest.mark.parametrize(
    ("log", "is_worth_reading", "expected"),
    [("Failed to allocate Imex session", True, ["warning"]), ("Starting", False, []), (None, True, [])],
)
def test_a_pod_that_runs_and_is_not_ready_counts_only_by_its_log(log, is_worth_reading, expected):
    cluster = crash(capture(), "gpu-feature-discovery", log, state={"running": {}}, lastState={}, restartCount=0)
    if log is None:
        cluster.logs.clear()

    assert bool(list(other_pods.failing(cluster))) == is_worth_reading
    assert [one["severity"] for one in other_pods.added(cluster, [], [])] == expected


@pytest.mark.parametrize(("log", "said"), [(NO_PSP, "too old for this Kubernetes"), ("Reconciling", "has no pod")])
def test_the_operators_log_explains_a_missing_pod_to_the_doctor_and_not_to_a_wait(log, said):
    cluster = logging(capture(), "gpu-operator-9", log)
    cluster.pods.remove(pod_of(cluster, DRIVER))
    next(one for one in cluster.daemonsets if one["metadata"]["name"] == DRIVER)["status"]["desiredNumberScheduled"] = 0
    read = stuck_pods(cluster, summary.progress_of(cluster, ["gpu-1"]))

    found = summary.status(cluster)["findings"]

    assert any(pod["metadata"]["name"].startswith("gpu-operator-9") for pod in read)
    assert found[0]["code"] == "pod-missing"
    assert said in missing_pods.explained(cluster, found)[0]["cause"]


def test_a_hook_that_cannot_run_at_all_is_not_said_to_need_the_driver():
    log = "error running hook: stderr: nvidia-container-cli.real: /lib64/libc.so.6: version `GLIBC_2.27' not found"

    first = summary.status(crash(capture(), DRIVER, log))["findings"][0]

    assert ("newer glibc" in first["cause"], bool(first.get("hopeless"))) == (True, False)


@pytest.mark.parametrize(("gpu_node", "said"), [("gone", "no node with a GPU"), ("bare", "lacks"), ("there", "lacks")])
def test_the_nodes_tell_why_the_operator_finds_no_kernel_version(gpu_node, said):
    cluster = capture()
    (own,) = operator.own_pods(cluster)
    crash(cluster, own["metadata"]["name"], "Could not find kernel full version", own["spec"]["nodeName"])
    others = {"gone": {"feature.node.kubernetes.io/cpu-model.id": "1"}, "bare": {}}
    for node in cluster.nodes:
        node["metadata"]["labels"] = others.get(gpu_node, node["metadata"]["labels"])

    assert said in operator.breakdown(cluster)["cause"]
