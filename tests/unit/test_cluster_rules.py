"""The rules that need more than words. Each case changes the healthy capture, which is the near miss of them all."""

import copy

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import daemonsets, logs, summary
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.rules.cluster import diagnose
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.slim import slim
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube import objects

from support.clusters import DRIVER, PLUGIN, TOOLKIT, VALIDATOR, capture, crash, enlarged, label, pod_of, recorded
from support.hosts import DEBIAN, WORKING, loaded, pci, probe

NO_HANDLER, IN_USE = (
    'no runtime for "nvidia" is configured',
    "Could not unload NVIDIA driver kernel modules, driver is in use",
)
RUNNING = {"state": {"running": {}}}


def found(cluster, hosts=None):
    findings = diagnose(cluster, summary.progress_of(cluster), hosts)
    return [f"{each['severity']} {each['code']}" for each in findings if each["code"] != "false-ready"]


def changed(path, value, cluster=None):
    """`path` starts with a kind, and means its first GPU node or its first object."""
    cluster, (kind, *keys, last) = cluster or capture(), path.split(" ")
    target = next(each for each in getattr(cluster, kind) if objects.name(each) != "cpu-1")
    for key in keys:
        target = target.setdefault(key, {})
    target[last] = value
    return cluster


def on_k3s(cluster):
    return changed("nodes status nodeInfo kubeletVersion", "v1.34.1+k3s1", cluster)


def with_another_policy():
    cluster = capture()
    cluster.policies.append(copy.deepcopy(cluster.policies[0]))
    return cluster


def with_operator_pod(**status):
    cluster = crash(capture(), VALIDATOR)
    container = {
        "name": "gpu-operator",
        "restartCount": 5,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        **status,
    }
    metadata = {"name": "gpu-operator-1", "namespace": "gpu-operator", "labels": {"app": "gpu-operator"}}
    cluster.pods = [
        pod
        for pod in cluster.pods
        if pod is not pod_of(cluster, VALIDATOR) and objects.labels(pod).get("app") != "gpu-operator"
    ]
    cluster.pods.append({"metadata": metadata, "spec": {}, "status": {"containerStatuses": [container]}})
    return cluster


def without_operator():
    cluster = label(capture(), gpu_deploy_driver="pre-installed")
    cluster.policies = []
    return cluster


def forbidding(kind):
    cluster = capture()
    setattr(cluster, kind, [])
    cluster.unread[kind] = f"{kind} is forbidden"
    return cluster


def warned(message, **status):
    cluster = crash(capture(), VALIDATOR, state={"waiting": {"reason": "PodInitializing"}}, **status)
    cluster.events = [{"type": "Warning", "message": message, "involvedObject": pod_of(cluster, VALIDATOR)["metadata"]}]
    return cluster


def condition(message):
    return [{"type": "Error", "status": "True", "reason": "ReconcileFailed", "message": message}]


CASES = {
    "healthy": (capture, []),
    "a driver that builds": (
        lambda: crash(capture(), DRIVER, "Updating the package cache...", restartCount=0, **RUNNING),
        ["error pod-not-ready"],
    ),
    "a missing handler behind a missing driver": (
        lambda: crash(crash(capture(), VALIDATOR, NO_HANDLER), DRIVER),
        ["error pod-not-ready"],
    ),
    "a missing handler behind a toolkit that is up": (
        lambda: crash(capture(), VALIDATOR, NO_HANDLER),
        ["error containerd-config-overwritten"],
    ),
    "the same on K3s": (lambda: on_k3s(crash(capture(), VALIDATOR, NO_HANDLER)), ["error containerd-paths-wrong"]),
    "the same with a template": (
        lambda: changed(
            "policies spec toolkit env",
            [{"name": "CONTAINERD_CONFIG", "value": "/c.tmpl"}],
            crash(capture(), VALIDATOR, NO_HANDLER),
        ),
        ["error containerd-template-clobbered"],
    ),
    "a toolkit that ends well, again and again": (
        lambda: crash(capture(), TOOLKIT, lastState={"terminated": {"exitCode": 0}}),
        ["error containerd-restart-disruption"],
    ),
    "in use, after the operator's driver has run": (
        lambda: label(crash(capture(), DRIVER, IN_USE), gpu__driver__upgrade__state="upgrade-done"),
        ["error driver-in-use"],
    ),
    "in use, at a first install": (
        lambda: label(crash(capture(), DRIVER, IN_USE), gpu__driver__upgrade__state=""),
        ["error driver-preinstalled-conflict"],
    ),
    "a label from a driver that is gone": (
        lambda: label(crash(capture(), TOOLKIT, "failed to validate the driver"), gpu_deploy_driver="pre-installed"),
        ["error stale-node-state"],
    ),
    "labels without an operator": (without_operator, ["warning stale-node-state"]),
    "a failed upgrade": (
        lambda: label(capture(), gpu__driver__upgrade__state="upgrade-failed"),
        ["warning upgrade-stuck"],
    ),
    "a failed MIG layout": (
        lambda: label(capture(), mig_config_state="failed", gpu_deploy_mig__manager="true"),
        ["error mig-config-failed"],
    ),
    "a MIG layout in place": (
        lambda: changed(
            "nodes status allocatable",
            {"nvidia.com/mig-1g.10gb": "7"},
            changed("nodes status capacity", {}, label(capture(), mig_config_state="success")),
        ),
        [],
    ),
    "shared GPUs": (
        lambda: changed(
            "nodes status allocatable", {"nvidia.com/gpu.shared": "1k"}, changed("nodes status capacity", {})
        ),
        [],
    ),
    "an unhealthy GPU": (lambda: changed("nodes status capacity", {"nvidia.com/gpu": "64"}), ["warning gpu-unhealthy"]),
    "a ConfigMap that nothing chooses from": (
        lambda: changed("policies spec devicePlugin config", {"name": "sharing"}),
        ["warning sharing-config-ignored"],
    ),
    "one with a default": (
        lambda: changed("policies spec devicePlugin config", {"name": "sharing", "default": "any"}),
        [],
    ),
    "monitoring that crashes": (
        lambda: crash(capture(), "nvidia-dcgm-exporter", 'level=fatal msg="Profiling is not supported"'),
        ["warning dcgm-exporter-crash"],
    ),
    "monitoring that starts": (lambda: crash(capture(), "nvidia-dcgm-exporter", restartCount=0, **RUNNING), []),
    "a taint on one node": (
        lambda: changed("nodes spec taints", [{"key": "team", "effect": "NoSchedule"}]),
        ["warning taint-not-tolerated"],
    ),
    "a node taken from the operator": (
        lambda: changed("nodes status allocatable", {}, label(capture(), gpu_deploy_operands="false")),
        [],
    ),
    "a node that is down": (lambda: changed("nodes status conditions", []), ["error node-not-ready"]),
    "two systems": (
        lambda: changed("nodes metadata labels feature.node.kubernetes.io/system-os_release.VERSION_ID", "24.04"),
        ["warning mixed-os-nodes"],
    ),
    "two policies": (with_another_policy, ["warning helm-release-conflict"]),
    "an operator without memory": (
        lambda: with_operator_pod(lastState={"terminated": {"reason": "OOMKilled"}}),
        ["error operator-memory"],
    ),
    "an old CRD": (
        lambda: changed("policies status conditions", condition('unknown field "spec.x"')),
        ["warning crd-stale"],
    ),
    "a change that the operator can't make": (
        lambda: changed("policies status conditions", condition("no")),
        ["warning operator-reconcile-failed"],
    ),
    "an upgrade under way": (
        lambda: label(capture(), gpu__driver__upgrade__state="pod-deletion-required"),
        ["warning upgrade-unfinished"],
    ),
    "the driver manager's routine words": (
        lambda: crash(capture(), DRIVER, "Auto drain of the node is disabled\nFailed to unload nouveau driver"),
        ["error nouveau-bound"],
    ),
    "a tag that has been pushed since": (
        lambda: warned("Failed to pull image: manifest unknown", restartCount=0),
        ["error pod-not-ready"],
    ),
    "a handler that a reboot has lost": (lambda: warned(NO_HANDLER), ["error containerd-config-overwritten"]),
    "pods that may not be listed": (lambda: forbidding("pods"), ["error evidence-missing"]),
    "events that may not be": (lambda: forbidding("events"), ["warning evidence-missing"]),
}


@pytest.mark.parametrize(("make", "expected"), CASES.values(), ids=CASES)
def test_a_rule(make, expected):
    assert found(make()) == expected


@pytest.mark.parametrize(
    ("layers", "log", "expected"),
    [
        ([WORKING], "", ["error driver-preinstalled-conflict"]),
        ([DEBIAN, pci()], IN_USE, ["error driver-in-use"]),
        ([DEBIAN, pci(driver="nouveau")], "", ["error nouveau-bound"]),
        ([DEBIAN, pci(), {"sys/firmware/efi/efivars/SecureBoot-8": b"\6\0\0\0\1"}], "", ["error secure-boot-unsigned"]),
        ([DEBIAN, pci()], "", ["error pod-not-ready"]),
        ([WORKING, loaded("570.86.15")], "", []),
    ],
)
def test_the_host_settles_what_the_drivers_log_cant(layers, log, expected):
    assert found(crash(capture(), DRIVER, log), {"gpu-1": probe(*layers)}) == expected


def test_an_unknown_failure_names_node_stage_container_and_last_lines():
    (finding, _) = summary.status(crash(capture(), PLUGIN, "".join(f"line {number}\n" for number in range(60))))[
        "findings"
    ]

    assert (finding["subject"], finding["stage"], finding["evidence"][-1]) == ("gpu-1", "device-plugin", "line 59")
    assert "container main" in finding["cause"]
    assert len(finding["evidence"]) < 15


def test_a_container_that_runs_again_isnt_given_up_on_for_its_last_run():
    cluster = crash(capture(), DRIVER, "Compiling...", **RUNNING)
    cluster.logs[objects.name(pod_of(cluster, DRIVER))]["previous"] = IN_USE

    assert summary.status(cluster)["findings"][0]["hopeless"] is False


def test_one_cause_on_200_nodes_is_one_finding_although_few_logs_are_read():
    cluster = enlarged(crash(capture(), DRIVER), 200)
    sampled = logs.sample([pod for pod in cluster.pods if not objects.is_ready(pod)], 8)
    cluster.logs = {
        objects.name(pod): {"current": "Could not resolve Linux kernel version", "previous": ""} for pod in sampled
    }

    finding = summary.status(cluster)["findings"][0]

    assert (len(sampled), finding["code"], finding["count"]) == (8, "kernel-headers-unavailable", 200)


def test_no_variable_of_the_operator_is_kept_but_the_toolkits_paths():
    (policy,) = recorded("healthy", "ClusterPolicy")
    env = [{"name": "HTTPS_PROXY", "value": "hunter2"}, {"name": "CONTAINERD_SOCKET", "value": "/s"}]
    policy["spec"]["driver"]["env"] = policy["spec"]["toolkit"]["env"] = env

    assert "hunter2" not in str(slim("policies", policy))
    assert slim("policies", policy)["spec"]["toolkit"]["env"] == env[1:]


def test_a_daemonset_can_be_waited_for_without_the_right_to_list_nodes():
    cluster = forbidding("nodes")
    cluster.daemonsets = [each for each in cluster.daemonsets if objects.name(each) == PLUGIN]

    result = daemonsets.judge(cluster, daemonsets.Wanted("gpu-operator", PLUGIN, [], [], False)).result

    assert (result["ready"], result["findings"][0]["code"]) == (True, "evidence-missing")


@pytest.mark.parametrize(
    ("operator", "values", "selects"),
    [
        ("In", ["7"], True),
        ("NotIn", ["7"], False),
        ("Exists", [], True),
        ("DoesNotExist", [], False),
        ("Gt", ["6"], True),
        ("Lt", ["6"], False),
    ],
)
def test_node_affinity(operator, values, selects):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": operator, "values": values}]}]}
    spec = {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}

    assert (
        not objects.unmet_selectors({"spec": {"template": {"spec": spec}}}, {"metadata": {"labels": {"rack": "7"}}})
    ) is selects


def test_a_wait_goes_on_through_an_upgrade_and_for_a_node_that_drops_out():
    judge, gone = summary.Judge([], 0), changed("nodes metadata labels", {}, changed("nodes status allocatable", {}))

    assert not judge(label(capture(), gpu__driver__upgrade__state="upgrade-required")).result["ready"]
    assert judge(capture()).result["ready"]
    assert not judge(gone).result["ready"]


@pytest.mark.parametrize(
    ("taint", "is_hopeless"), [("node.cilium.io/agent-not-ready", False), ("node.kubernetes.io/out-of-service", True)]
)
def test_only_a_taint_that_stays_is_hopeless(taint, is_hopeless):
    cluster = changed("nodes spec taints", [{"key": taint, "effect": "NoSchedule"}])
    cluster.pods.remove(pod_of(cluster, DRIVER))

    finding = summary.status(cluster)["findings"][0]

    assert (finding["code"], finding.get("hopeless", False)) == ("taint-not-tolerated", is_hopeless)


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        ("daemonsets metadata deletionTimestamp", "now", "daemonset-missing"),
        ("nodes status conditions", [], "node-not-ready"),
    ],
)
def test_a_ready_pod_isnt_enough(path, value, code):
    cluster = capture()
    cluster.daemonsets = [each for each in cluster.daemonsets if objects.name(each) == PLUGIN]

    result = daemonsets.judge(changed(path, value, cluster), daemonsets.Wanted("", PLUGIN, [], ["gpu-1"], False)).result

    assert [each["code"] for each in result["findings"]] == [code]
