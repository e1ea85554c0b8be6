"""Mixed fleets, taints, prerequisites, upgrades and cluster-only runs."""

from dataclasses import replace

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.steps import RunTestPods
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.codes import Code
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import error
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.repair import RestorePolicy
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.settling import WaitForLabel, WaitForOperator

from support import plans
from support.fleets import (
    ANY_TAINT,
    DEPLOY,
    DRIVER,
    NFD,
    bare,
    first_run,
    later_run,
    own,
    refusals,
    serving,
    values_of,
)
from support.hosts import codes
from support.plans import node, release
from support.steps import held, helm_of, lines_of, released, repairs_of, this_round

OPERANDS = "nvidia.com/gpu.deploy.operands"
CONSENT = {"gpuready_allow_disruption": True}
LIMITED = {"is_partial": True, "has_limit": True}
TYPO = {"key": "mine", "operator": "Exist"}


def taint(key="team", effect="NoSchedule"):
    return {"key": key, "value": "vision", "effect": effect}


def labels(patches):
    return {name: patch["labels"] for name, patch in patches.items()}


def test_a_mixed_fleet_has_the_operators_toolkit_and_holds_its_host_driver_node_before_helm():
    result = first_run(bare(), own())

    assert [values_of(result)[name]["enabled"] for name in ("driver", "toolkit")] == [True, True]
    assert (labels(held(result)), labels(released(result))) == ({"own-1": {OPERANDS: "false"}}, {})
    assert [each["steps"] for each in result["hosts"].values()] == [[], []]


def test_a_held_node_is_released_in_one_patch_once_the_operator_has_marked_it():
    host = own()

    result = later_run(host, nodes=[node(host.name, is_held=True, labels={OPERANDS: "false"})])

    assert labels(released(result)) == {"own-1": {OPERANDS: None, DEPLOY: "false"}}
    assert this_round(result, WaitForLabel)[0].nodes == ["own-1"]


def test_a_node_that_someone_else_took_from_the_operator_stays_out():
    host = own()

    result = later_run(host, nodes=[node(host.name, labels={OPERANDS: "false"})])

    assert (labels(held(result)), labels(released(result))) == ({}, {})


def test_a_broken_host_driver_is_kept_from_the_operators_too():
    broken = own("broken")
    broken = replace(broken, findings=[error(Code.DRIVER_LIBRARY_MISMATCH, "broken", cause="", remedy="")])

    assert list(labels(held(first_run(bare(), broken)))) == ["broken"]


def test_a_host_driver_node_that_was_given_a_driver_pod_is_opted_out_without_losing_its_operands():
    host = own()

    assert labels(held(later_run(host, nodes=[serving(host, {DEPLOY: "true"})]))) == {"own-1": {DEPLOY: "false"}}


@pytest.mark.parametrize("label", ["false", "pre-installed"])
def test_a_working_cluster_of_someone_elses_is_only_proven(label):
    hosts = bare(), own()

    result = later_run(*hosts, nodes=[serving(hosts[0], taints=[taint()]), serving(hosts[1], {DEPLOY: label})])

    assert lines_of(result) == ["wait for GPUs on gpu-1, own-1", "run a test pod on gpu-1, own-1"]


def test_a_new_node_of_another_system_gets_a_host_driver_where_one_clusterpolicy_serves_all():
    old, new = bare(), bare("new", ("ubuntu", "22.04"))

    result = later_run(old, new, nodes=[serving(old), node("new")])

    assert (
        "driver" in result["hosts"]["new"]["work"],
        list(labels(held(result))),
        helm_of(result),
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
    assert helm_of(later_run(host, nodes=[serving(host, taints=[taint()])], values=values)) is None


@pytest.mark.parametrize("section", ["operator", "daemonsets"])
@pytest.mark.parametrize("earlier", [None, [{"key": "mine", "operator": "Exists"}]])
def test_a_list_that_helm_failed_to_apply_is_not_carried_on(section, earlier):
    deployed = {**plans.OUR_VALUES, section: {"tolerations": earlier}}
    failed = release({**deployed, section: {"tolerations": [TYPO]}}, status="failed", deployed_values=deployed)

    values = values_of(later_run(bare(**CONSENT), release=failed))

    assert values.get(section, {}).get("tolerations") == earlier


def test_after_a_failed_first_install_the_tolerations_are_derived_anew():
    lists = {"operator": {"tolerations": [TYPO]}, "daemonsets": {"tolerations": [TYPO]}}
    failed = release({**plans.OUR_VALUES, **lists}, status="failed", deployed_values=None)

    values = values_of(later_run(bare(**CONSENT), nodes=[node(taints=[taint()])], release=failed))

    assert values["daemonsets"]["tolerations"] == ANY_TAINT
    assert [each["key"] for each in values["operator"]["tolerations"]][1:] == ["team"]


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

    assert (
        helm_of(result),
        [step.title for step in this_round(result) if step.is_change],
        set(codes(result["findings"])),
    ) == (
        None,
        [RunTestPods.title],
        {"change-deferred", "gpus-exposed-to-all-pods"},
    )


@pytest.mark.parametrize("asked", ["26.7.0", "v26.7.0"])
def test_an_upgrade_applies_the_crds_and_keeps_cdi_as_it_was(asked):
    result = later_run(bare(gpu_operator_version=asked, **CONSENT), version="v26.3.3")

    assert lines_of(result)[:2] == [
        "apply the chart's CRDs",
        "upgrade GPU Operator v26.3.3 to v26.7.0 in namespace gpu-operator",
    ]
    assert (helm_of(result)["chart_version"], values_of(result)["cdi"]) == ("v26.7.0", {"enabled": True})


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
    assert helm_of(run({"driver": {"version": "595.91.07"}}))["force_conflicts"]


def test_a_field_that_the_api_dropped_fails_the_run_that_sent_it():
    sent = release({}, policy={"driver": {**DRIVER, "kernelModuleType": "open"}})

    warned, failed = (
        later_run(bare(), release=sent),
        later_run(bare(), release=sent, earlier=first_run(bare())["cluster"]),
    )

    assert (codes(warned["findings"]), refusals(warned), refusals(failed)) == (
        ["crd-stale", "gpus-exposed-to-all-pods"],
        [],
        ["crd-stale"],
    )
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

    planned = plans.plan(host, cluster=found, release=release({"toolkit": {"enabled": True}}))

    assert (helm_of(planned)["release_namespace"], helm_of(planned)["release_values"]) == (
        namespace,
        {"toolkit": {"enabled": True}, "gfd": {"enabled": False}},
    )


def test_an_nfd_that_doesnt_label_the_vendor_is_named_before_the_install():
    found = plans.cluster(node("own-1", labels={f"{NFD}pci-0302.present": "true"}), has_nfd=True)

    assert refusals(plans.plan(own(), cluster=found)) == ["nfd-labels-missing"]


@pytest.mark.parametrize(
    ("given", "labelled", "steps"),
    [
        ({}, {}, []),
        ({"gpu_operator_repair": True}, {}, ["RestartStuckPods", "RestartOperator"]),
        ({"gpu_operator_repair": True, **CONSENT}, {}, ["RestartStuckPods", "RestartOperator", "RecreatePolicy"]),
        (
            {"gpu_operator_repair": True, **CONSENT},
            {"nvidia.com/gpu-driver-upgrade-state": "cordon-required"},
            ["RestartStuckPods", "RestartOperator"],
        ),
    ],
)
def test_the_policy_is_recreated_last_with_consent_and_never_in_mid_upgrade(given, labelled, steps):
    host = bare(**given)

    assert repairs_of(later_run(host, nodes=[serving(host, labelled, stage="driver")])) == steps


def test_a_saved_policy_is_restored_only_for_an_operator_that_is_still_installed():
    restoring = first_run(own(), has_saved_policy=True, release=release(), namespace="gpu-operator")
    installing = first_run(own(), has_saved_policy=True)

    assert [
        (this_round(result, RestorePolicy)[0].has_operator, bool(helm_of(result))) for result in (restoring, installing)
    ] == [(True, False), (False, True)]


@pytest.mark.parametrize("stored", [{}, {"gpuready": {"format": 1}}], ids=["someone else's", "ours"])
def test_an_upgrade_past_25_10_gives_k0s_the_new_toolkits_paths(stored):
    old = {"toolkit": {"env": [{"name": "CONTAINERD_CONFIG", "value": "/etc/k0s/containerd.d/nvidia.toml"}]}}

    def run(**given):
        host = bare(gpu_operator_version="25.10.1", **CONSENT, **given)
        host.snapshot["runtime"] = plans.runtime(distribution="k0s")
        return later_run(host, nodes=[serving(host, distribution="k0s")], version="v25.3.4", values={**old, **stored})

    env = {each["name"]: each["value"] for each in values_of(run())["toolkit"]["env"]}

    assert (env["CONTAINERD_CONFIG"], env["RUNTIME_DROP_IN_CONFIG"]) == (
        "/run/k0s/containerd-cri.toml",
        "/etc/k0s/containerd.d/nvidia.toml",
    )
    assert refusals(run(gpu_operator_values=old)) == ["containerd-paths-wrong"]


def test_an_upgrade_whose_operator_never_took_over_is_no_success():
    assert this_round(later_run(bare(), is_handing_over=True), WaitForOperator)


def test_undoing_a_direct_edit_needs_consent_and_a_value_that_it_hides_is_named():
    def run(**more):
        values = {"driver": {"version": "580.126.20"}}
        return later_run(bare(gpu_operator_values={**values, **more}), release=release(values, policy=values))

    assert (refusals(run(gfd={"enabled": False})), codes(run()["findings"])) == (
        ["driver-in-use"],
        ["clusterpolicy-edited", "gpus-exposed-to-all-pods"],
    )
