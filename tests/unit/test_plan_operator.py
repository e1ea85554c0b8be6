"""Mixed fleets, taints, prerequisites, upgrades and cluster-only runs."""

from dataclasses import replace

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._diagnosis.finding import error

from support import plans
from support.fleets import (
    ANY_TAINT,
    DEPLOY,
    DRIVER,
    NFD,
    bare,
    cluster_only,
    first_run,
    later_run,
    own,
    refusals,
    serving,
    values_of,
)
from support.hosts import codes
from support.plans import node, release

OPERANDS = "nvidia.com/gpu.deploy.operands"
CONSENT = {"gpuready_allow_disruption": True}
LIMITED = {"is_partial": True, "has_limit": True}


def taint(key="team", effect="NoSchedule"):
    return {"key": key, "value": "vision", "effect": effect}


def labels(result, step):
    return {
        name: patch["labels"] for name, patch in result["cluster"]["work"].get(step, {"nodes": {}})["nodes"].items()
    }


def test_a_mixed_fleet_has_the_operators_toolkit_and_holds_its_host_driver_node_before_helm():
    result = first_run(bare(), own())

    assert [values_of(result)[name]["enabled"] for name in ("driver", "toolkit")] == [True, True]
    assert (labels(result, "hold_nodes"), labels(result, "release_nodes")) == ({"own-1": {OPERANDS: "false"}}, {})
    assert [each["steps"] for each in result["hosts"].values()] == [[], []]


def test_a_held_node_is_released_in_one_patch_once_the_operator_has_marked_it():
    host = own()

    result = later_run(host, nodes=[node(host.name, is_held=True, labels={OPERANDS: "false"})])

    assert labels(result, "release_nodes") == {"own-1": {OPERANDS: None, DEPLOY: "false"}}
    assert result["cluster"]["work"]["await_gpu_nodes"]["nodes"] == ["own-1"]


def test_a_node_that_someone_else_took_from_the_operator_stays_out():
    host = own()

    result = later_run(host, nodes=[node(host.name, labels={OPERANDS: "false"})])

    assert (labels(result, "hold_nodes"), labels(result, "release_nodes")) == ({}, {})


def test_a_broken_host_driver_is_kept_from_the_operators_too():
    broken = own("broken")
    broken = replace(broken, findings=[error("driver-library-mismatch", "broken", cause="", remedy="")])

    assert list(labels(first_run(bare(), broken), "hold_nodes")) == ["broken"]


def test_a_host_driver_node_that_was_given_a_driver_pod_is_opted_out_without_losing_its_operands():
    host = own()

    assert labels(later_run(host, nodes=[serving(host, {DEPLOY: "true"})]), "hold_nodes") == {
        "own-1": {DEPLOY: "false"}
    }


@pytest.mark.parametrize("label", ["false", "pre-installed"])
def test_a_working_cluster_of_someone_elses_is_only_proven(label):
    hosts = bare(), own()

    result = later_run(*hosts, nodes=[serving(hosts[0], taints=[taint()]), serving(hosts[1], {DEPLOY: label})])

    assert result["cluster"]["steps"] == ["wait for GPUs on gpu-1, own-1", "run a test pod on gpu-1, own-1"]


def test_a_new_node_of_another_system_gets_a_host_driver_where_one_clusterpolicy_serves_all():
    old, new = bare(), bare("new", ("ubuntu", "22.04"))

    result = later_run(old, new, nodes=[serving(old), node("new")])

    assert (
        "driver" in result["hosts"]["new"]["work"],
        list(labels(result, "hold_nodes")),
        result["cluster"]["helm"],
    ) == (True, ["new"], None)
    assert "mixed-os-nodes" in codes(result["findings"])


def test_an_operator_too_old_for_pools_leaves_different_systems_to_the_hosts():
    assert values_of(first_run(bare(), own(), kubernetes="v1.28.0"))["driver"] == {"enabled": False}


def test_values_that_ask_for_the_operators_toolkit_alone_are_taken_as_they_are():
    result = first_run(own(gpu_operator_values={"driver": {"enabled": False}, "toolkit": {"enabled": True}}))

    assert (values_of(result)["toolkit"]["enabled"], result["hosts"]["own-1"]["steps"]) == (True, [])


def test_taints_are_tolerated_by_the_operands_nfd_and_where_all_nodes_have_one_the_operator():
    values = values_of(
        first_run(
            own(),
            nodes=[
                node(
                    "own-1", taints=[taint(effect="NoExecute"), taint("node.kubernetes.io/out-of-service", "NoExecute")]
                )
            ],
        )
    )

    added = {"key": "team", "operator": "Exists", "effect": "NoExecute"}
    assert (
        values["daemonsets"]["tolerations"]
        == values["node-feature-discovery"]["worker"]["tolerations"]
        == [*ANY_TAINT, added]
    )
    assert added in values["operator"]["tolerations"]
    assert added in values["node-feature-discovery"]["master"]["tolerations"]


def test_the_users_tolerations_are_completed_and_then_stay_as_they_are():
    host = bare(gpu_operator_values={"daemonsets": {"tolerations": [{"key": "mine", "operator": "Exists"}]}})
    values = values_of(first_run(host, nodes=[node(taints=[taint()])]))

    assert [each["key"] for each in values["daemonsets"]["tolerations"]] == ["mine", "team"]
    assert later_run(host, nodes=[serving(host, taints=[taint()])], values=values)["cluster"]["helm"] is None


def test_a_toleration_that_restarts_the_others_needs_consent_and_the_whole_fleet():
    def run(*hosts, **facts):
        return later_run(
            *hosts, nodes=[serving(bare()), node("new", taints=[taint()])], spec={"daemonsets": {}}, **facts
        )

    assert refusals(run(bare(), bare("new"))) == ["driver-in-use"]
    assert refusals(run(bare("new", **CONSENT), **LIMITED)) == ["change-deferred"]
    assert [
        each["key"] for each in values_of(run(bare(**CONSENT), bare("new", **CONSENT)))["daemonsets"]["tolerations"]
    ] == ["nvidia.com/gpu", "team"]


@pytest.mark.parametrize(
    "given",
    [
        {"gpu_operator_values": {"gfd": {"enabled": False}}},
        {"gpu_operator_version": "26.9.0"},
        {"gpu_operator_drivers": [{"name": "a", "spec": {}}]},
    ],
)
def test_a_limit_never_changes_what_the_other_nodes_get(given):
    host = bare(**given, **CONSENT)

    result = later_run(host, nodes=[serving(host), serving(bare("other"))], **LIMITED)

    assert (result["cluster"]["helm"], result["cluster"]["work"], set(codes(result["findings"]))) == (
        None,
        {},
        {"change-deferred"},
    )


@pytest.mark.parametrize("asked", ["26.7.0", "v26.7.0"])
def test_an_upgrade_applies_the_crds_and_keeps_cdi_as_it_was(asked):
    result = later_run(bare(gpu_operator_version=asked, **CONSENT), version="v25.3.0")

    assert result["cluster"]["steps"][:2] == [
        "apply the chart's CRDs",
        "upgrade GPU Operator v25.3.0 to v26.7.0 in namespace gpu-operator (cdi.enabled=true)",
    ]
    assert result["cluster"]["helm"]["chart_version"] == "v26.7.0"


def test_no_upgrade_starts_on_top_of_an_unfinished_one():
    host = bare(gpu_operator_version="26.7.0", **CONSENT)
    nodes = [serving(host, {"nvidia.com/gpu-driver-upgrade-state": "upgrade-failed"})]

    assert refusals(later_run(host, nodes=nodes, version="v26.3.3")) == ["upgrade-unfinished"]


def test_a_failed_release_with_the_same_values_still_runs_helm():
    """kubernetes.core would take it for unchanged."""
    values = values_of(first_run(own()))

    assert values_of(first_run(own(), release=release(values, status="failed", revision=3))) != values


def test_a_direct_edit_of_the_clusterpolicy_stops_helm_until_the_values_claim_it():
    def run(values):
        sent = release({}, policy={"driver": {**DRIVER, "version": "580.126.20"}})
        return later_run(bare(gpu_operator_values=values, **CONSENT), release=sent, helm_version=4)

    assert (refusals(run({})), refusals(run({"gfd": {"enabled": False}}))) == ([], ["clusterpolicy-edited"])
    assert run({"driver": {"version": "595.91.07"}})["cluster"]["helm"]["force_conflicts"]


def test_a_field_that_the_api_dropped_fails_the_run_that_sent_it():
    sent = release({}, policy={"driver": {**DRIVER, "kernelModuleType": "open"}})

    warned, failed = (
        later_run(bare(), release=sent),
        later_run(bare(), release=sent, earlier=first_run(bare())["cluster"]),
    )

    assert (codes(warned["findings"]), refusals(warned), refusals(failed)) == (["crd-stale"], [], ["crd-stale"])
    assert failed["findings"][0]["evidence"] == ["driver.kernelModuleType"]


def test_a_round_that_brings_nothing_ends_the_run():
    assert refusals(first_run(own(), earlier=first_run(own())["cluster"])) == ["change-not-effective"]


def test_another_release_and_another_device_plugin_are_refused():
    assert refusals(first_run(own(), other_releases=["gpu-operator in gpu-operator-resources"])) == [
        "helm-release-conflict"
    ]
    assert refusals(first_run(own(), nodes=[node("own-1", resources={"nvidia.com/gpu": 1})])) == [
        "device-plugin-conflict"
    ]


def test_the_microk8s_add_on_is_adopted_where_it_is():
    host, namespace = own(gpu_operator_values={"gfd": {"enabled": False}}), "gpu-operator-resources"
    found = plans.cluster(serving(host), operator=plans.operator(namespace=namespace, toolkit=True))

    planned = plans.plan(host, cluster=found, release=release({"toolkit": {"enabled": True}}))["cluster"]

    assert (planned["namespace"], planned["helm"]["release_values"]) == (
        namespace,
        {"toolkit": {"enabled": True}, "gfd": {"enabled": False}},
    )


def test_an_nfd_that_doesnt_label_the_vendor_is_named_before_the_install():
    found = plans.cluster(node("own-1", labels={f"{NFD}pci-0302.present": "true"}), has_nfd=True)

    assert refusals(plans.plan(own(), cluster=found)) == ["nfd-labels-missing"]


def test_gke_gets_its_quota_and_its_paths():
    cos = {
        "os_image": "Container-Optimized OS from Google",
        "kubelet_version": "v1.34.1-gke.100",
        "runtime": "containerd://2.0.6",
    }
    pool = {"cloud.google.com/gke-accelerator": "nvidia-l4"}

    assert refusals(cluster_only(node(**cos, labels=pool))) == ["device-plugin-conflict"]
    result = cluster_only(
        node("cpu", **cos), node(**cos, labels={**pool, "gke-no-default-nvidia-gpu-device-plugin": "true"})
    )
    values = values_of(result)
    assert [each["kind"] for each in result["cluster"]["create"]] == ["Namespace", "ResourceQuota"]
    assert (values["driver"]["enabled"], values["cdi"]["enabled"], list(result["hosts"])) == (False, True, ["gpu-1"])
    assert values["toolkit"]["installDir"] == values["hostPaths"]["driverInstallDir"] == "/home/kubernetes/bin/nvidia"


@pytest.mark.parametrize(
    ("image", "switches"),
    [
        ("Talos (v1.15.0)", [False, True, True]),
        ("Bottlerocket OS 1.50.0 (aws-k8s-1.34-nvidia)", [False, False, False]),
        ("Amazon Linux 2023.9", [False, False, True]),
        ("Ubuntu 24.04.3 LTS", [True, True, True]),
    ],
)
def test_a_cluster_only_run_decides_from_the_nodes_image(image, switches):
    result = cluster_only(node(os_image=image, runtime="containerd://2.1.4"))

    assert [
        values_of(result).get(name, {"enabled": True})["enabled"] for name in ("driver", "toolkit", "devicePlugin")
    ] == switches
    assert (result["cluster"]["lead"], result["cluster"]["work"]["await_gpu_nodes"]["is_open"]) == ("localhost", True)


def test_a_platforms_values_outlast_its_nodes():
    values = values_of(cluster_only(node(os_image="Talos (v1.15.0)", runtime="containerd://2.1.4")))
    ready = node(has_gpu=True, stage="ready", os_image="another")

    assert (
        cluster_only(ready, cluster={"operator": plans.operator(toolkit=True)}, release=release(values))["cluster"][
            "helm"
        ]
        is None
    )


def test_a_cluster_only_run_that_finds_no_gpu_is_no_success():
    assert refusals(cluster_only(node(), cluster={"operator": plans.operator()}, release=release({}))) == [
        "nfd-labels-missing"
    ]


def test_a_host_without_access_is_its_node():
    hosts = [
        replace(own(name, gpuready_host_access=False), snapshot=None, findings=[], is_node_only=True)
        for name in ("a.example", "gone")
    ]

    result = later_run(*hosts, nodes=[serving(bare("a"))])

    assert (list(result["cluster"]["prove"]), result["hosts"]["gone"]["refusals"]) == (["a"], ["node-not-in-cluster"])


@pytest.mark.parametrize(
    ("given", "labelled", "steps"),
    [
        ({}, {}, []),
        ({"gpu_operator_repair": True}, {}, ["restart_stuck_pods", "restart_operator"]),
        ({"gpu_operator_repair": True, **CONSENT}, {}, ["restart_stuck_pods", "restart_operator", "recreate_policy"]),
        (
            {"gpu_operator_repair": True, **CONSENT},
            {"nvidia.com/gpu-driver-upgrade-state": "cordon-required"},
            ["restart_stuck_pods", "restart_operator"],
        ),
    ],
)
def test_the_policy_is_recreated_last_with_consent_and_never_in_mid_upgrade(given, labelled, steps):
    host = bare(**given)

    assert later_run(host, nodes=[serving(host, labelled, stage="driver")])["cluster"]["repairs"] == steps
