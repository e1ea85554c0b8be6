import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.steps import WaitForGpus
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.changes import ApplyDrivers

from support.fleets import ANY_TAINT, DEPLOY, DRIVER, NFD, bare, first_run, later_run, own, refusals, serving, values_of
from support.plans import node, release
from support.steps import helm_of, this_round

CONSENT = {"gpuready_allow_disruption": True}
IN_USE = {"driver": {**DRIVER, "useNvidiaDriverCRD": True}}
SWITCHED = {"driver": {"nvidiaDriverCRD": {"enabled": True, "deployDefaultCR": False}}}


def pool(name="a", **spec):
    return {"name": name, "spec": spec}


def applied(result):
    assert not result["refused"], result["findings"]
    return [manifest for step in this_round(result, ApplyDrivers) for manifest in step.manifests]


def test_different_systems_get_pools_that_leave_the_host_drivers_out():
    hosts = bare(), bare("rocky", ("rocky", "9.6")), own()
    values = values_of(first_run(*hosts))

    (driver,) = applied(later_run(*hosts, values=values, spec=IN_USE, earlier=first_run(*hosts)["cluster"]))

    assert values["driver"]["nvidiaDriverCRD"] == SWITCHED["driver"]["nvidiaDriverCRD"]
    assert [driver["spec"][name] for name in ("nodeSelector", "version", "tolerations")] == [
        {DEPLOY: "true"},
        "595.91.07",
        ANY_TAINT,
    ]
    assert applied(later_run(*hosts, values=values, spec=IN_USE, drivers=[driver])) == []


def test_one_system_needs_no_pool():
    assert "nvidiaDriverCRD" not in values_of(first_run(bare(), bare("gpu-2")))["driver"]


def test_a_pool_inherits_the_policys_edits_under_its_own_spec():
    edited = {**IN_USE["driver"], "env": [{"name": "A", "value": "1"}], "repoConfig": {"configMapName": "mirror"}}
    host = bare(gpu_operator_drivers=[pool(version=580, env=[{"name": "B", "value": "2"}])], **CONSENT)

    (driver,) = applied(later_run(host, values=SWITCHED, spec={"driver": edited}))

    assert [
        driver["spec"]["version"],
        driver["spec"]["repoConfig"],
        [each["name"] for each in driver["spec"]["env"]],
    ] == ["580", {"name": "mirror"}, ["A", "B"]]


def test_someone_elses_pool_that_says_the_same_is_left_alone():
    live = {"metadata": {"name": "a"}, "spec": {"driverType": "gpu", "version": "570.172.08", "image": "theirs"}}
    host = bare(gpu_operator_drivers=[pool(version="570.172.08")])

    assert applied(later_run(host, values=SWITCHED, spec=IN_USE, drivers=[live])) == []


def test_a_field_or_a_pool_that_leaves_the_inventory_goes_with_consent():
    def run(drivers, live=(), **given):
        return later_run(bare(gpu_operator_drivers=drivers, **given), values=SWITCHED, spec=IN_USE, drivers=list(live))

    live = applied(run([pool(args=["x"])], **CONSENT))

    assert refusals(run([pool()], live)) == refusals(run([pool("b")], live)) == ["driver-in-use"]
    assert "args" not in applied(run([pool()], live, **CONSENT))[0]["spec"]
    assert this_round(run([pool("b")], live, **CONSENT), ApplyDrivers)[0].retired == ["a"]


@pytest.mark.parametrize(
    ("drivers", "code"),
    [
        (
            [pool(nodeSelector={DEPLOY: "true"}), pool("b", nodeSelector={f"{NFD}system-os_release.ID": "ubuntu"})],
            "nvidiadriver-conflict",
        ),
        ([pool(nodeSelector={DEPLOY: "true"}), pool("b", nodeSelector={"pool": "none"})], "nvidiadriver-empty"),
        ([pool(nodeSelector={DEPLOY: "true"}, tolerations=[])], "taint-not-tolerated"),
        ([pool()], "nvidiadriver-daemonset-loop"),
        ([pool(nodeSelector={"pool": "a"})], "nvidiadriver-missing"),
        ([pool(nodeSelector={DEPLOY: True})], "value-invalid"),
        ([pool(nodeSelector={DEPLOY: "true"}, verison="1")], "value-invalid"),
    ],
)
def test_pools_are_checked_against_the_nodes_before_the_first_install(drivers, code):
    tainted = node(labels={"pool": "a"}, taints=[{"key": "team", "effect": "NoSchedule"}])

    result = first_run(
        bare(gpu_operator_drivers=drivers), bare("gpu-2"), own(), nodes=[tainted, node("gpu-2"), node("own-1")]
    )

    assert refusals(result) == [code]


@pytest.mark.parametrize(("version", "expected"), [("v26.3.3", ["nvidiadriver-conflict"]), ("v26.7.0", [])])
def test_the_charts_default_pool_yields_to_another_only_from_26_7(version, expected):
    values = {"driver": {"nvidiaDriverCRD": {"enabled": True}}}

    assert (
        refusals(later_run(bare(gpu_operator_drivers=[pool()], **CONSENT), version=version, values=values, spec=IN_USE))
        == expected
    )


def test_the_charts_default_pool_is_refused_where_it_would_loop():
    host = bare(gpu_operator_values={"driver": {"nvidiaDriverCRD": {"enabled": True}}})

    assert refusals(first_run(host, own())) == ["nvidiadriver-daemonset-loop"]


@pytest.mark.parametrize(
    ("version", "given", "facts", "expected"),
    [
        ("v25.3.0", CONSENT, {}, ["nvidiadriver-daemonset-loop"]),
        ("v26.3.3", {}, {}, ["driver-in-use"]),
        ("v26.3.3", CONSENT, {}, []),
        ("v26.7.0", {}, {}, []),
        (
            "v26.7.0",
            {},
            {"gpu_pods": {"gpu-1": [{"name": "team/training", "has_controller": True}]}},
            ["driver-in-use"],
        ),
        (
            "v26.7.0",
            CONSENT,
            {"spec": {"driver": {**DRIVER, "upgradePolicy": {"autoUpgrade": False}}}},
            ["upgrade-stuck"],
        ),
        (
            "v26.7.0",
            CONSENT,
            {"nodes": [serving(bare(), {"nvidia.com/gpu-driver-upgrade.skip": "true"})]},
            ["upgrade-stuck"],
        ),
    ],
)
def test_the_move_from_the_clusterpolicy(version, given, facts, expected):
    assert refusals(later_run(bare(gpu_operator_drivers=[pool()], **given), version=version, **facts)) == expected


def test_an_upgrade_and_the_move_are_two_helm_operations():
    host = bare(gpu_operator_drivers=[pool()], gpu_operator_version="v26.7.0", **CONSENT)

    first = later_run(host, version="v26.3.3")
    second = later_run(host, values=values_of(first), earlier=first["cluster"])

    assert [values_of(each)["driver"]["nvidiaDriverCRD"]["enabled"] for each in (first, second)] == [False, True]
    assert applied(first) == applied(second) == []


def test_a_move_that_was_cut_off_after_the_switch_is_finished_without_consent():
    assert len(applied(later_run(bare(gpu_operator_drivers=[pool()]), values=SWITCHED, spec=IN_USE))) == 1


def test_a_pool_takes_the_values_that_the_chart_leaves_out_of_the_policy():
    slim = {"driver": {"enabled": True, "useNvidiaDriverCRD": True, "kernelModuleType": "auto"}}
    installed = release(SWITCHED, driver_values={"driver": {**DRIVER, "kernelModuleType": "open"}})

    (driver,) = applied(later_run(bare(), spec=slim, release=installed))

    assert (driver["spec"]["version"], driver["spec"]["kernelModuleType"]) == ("595.91.07", "open")


def test_the_switch_waits_for_an_operator_that_is_still_being_replaced():
    planned = later_run(bare(gpu_operator_drivers=[pool()]), is_handing_over=True)

    assert (
        helm_of(planned)["release_values"]["driver"]["nvidiaDriverCRD"]["enabled"],
        this_round(planned, WaitForGpus)[0].nodes,
    ) == (
        False,
        ["gpu-1"],
    )


def test_removing_the_charts_default_pool_from_under_its_nodes_is_refused():
    listed = [pool(nodeSelector={"pool": "a"})]
    hosts = [bare(name, gpu_operator_drivers=listed, gpu_operator_values=SWITCHED) for name in "ab"]
    live = {"metadata": {"name": "a"}, "spec": listed[0]["spec"]}

    result = later_run(
        *hosts,
        nodes=[serving(hosts[0], {"pool": "a"}), serving(hosts[1])],
        values={"driver": {"nvidiaDriverCRD": {"enabled": True}}},
        spec=IN_USE,
        drivers=[live],
    )

    assert refusals(result) == ["driver-in-use", "nvidiadriver-missing"]


@pytest.mark.parametrize(("version", "has_pools"), [("v26.3.3", True), ("v26.7.0", False)])
def test_rhels_minor_releases_are_one_system_only_from_26_7(version, has_pools):
    hosts = [bare(f"n{minor[-1]}", ("rhel", minor), gpu_operator_version=version) for minor in ("9.4", "9.6")]

    assert ("nvidiaDriverCRD" in values_of(first_run(*hosts))["driver"]) == has_pools
