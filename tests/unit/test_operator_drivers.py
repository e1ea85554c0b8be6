"""The operator's driver and validator, held against each node's GPUs and operating system."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator import node_features
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.operator import releases

from support import fleets, plans
from support.fleets import (
    DEPLOY,
    DRIVER,
    NFD,
    bare,
    cluster_only,
    first_run,
    later_run,
    refusals,
    serving,
    values_of,
)
from support.plans import node, release
from support.steps import helm_of, lines_of

V100, P40, B200 = "1db4", "1b38", "2901"
NO_SAMPLE = {"cuda": {"env": [{"name": "WITH_WORKLOAD", "value": "false"}]}}
ON_580 = {"version": "v26.3.3", "spec": {"driver": {**DRIVER, "version": "580.126.20"}}}
UPGRADE = {"gpu_operator_version": "v26.7.2", "gpuready_allow_disruption": True}
JOINING = {"resources": {}, "stage": "driver"}
TYPE = "node.kubernetes.io/instance-type"
RUNNING = {
    "cluster": {"operator": plans.operator(driver=True, toolkit=True)},
    "release": release({}),
    "policy": {"metadata": {"name": "cluster-policy"}, "spec": {"driver": DRIVER}},
}


def driver_steps(result):
    return [step for step in lines_of(result) if step.startswith(("install the op", "replace the op"))]


def unsuitable(result):
    return [(each["cause"], each["evidence"]) for each in result["findings"] if each["severity"] == "error"]


@pytest.mark.parametrize("device", [V100, P40])
def test_the_cuda_13_sample_is_skipped_where_it_cannot_run(device):
    result = first_run(bare(device=device, gpuready_driver_owner="operator", gpu_operator_version="v26.7.0"))

    assert values_of(result)["validator"] == NO_SAMPLE
    assert "cuda-validation-skipped" in [each["code"] for each in result["findings"]]


@pytest.mark.parametrize(("device", "version"), [(V100, None), (V100, "v26.3.3"), ("2330", "v26.7.0")])
def test_a_sample_that_can_run_is_kept(device, version):
    assert "validator" not in values_of(
        first_run(bare(device=device, gpuready_driver_owner="operator", gpu_operator_version=version))
    )


def test_an_old_gpu_that_joins_has_the_sample_skipped_without_consent():
    host = bare("old", device=V100)

    assert values_of(later_run(bare(), host, nodes=[serving(bare()), serving(host, **JOINING)])) == {
        "validator": NO_SAMPLE
    }


def test_an_old_gpu_that_joins_under_a_limit_is_refused_and_not_waited_for():
    host = bare("old", device=V100)

    result = later_run(host, nodes=[serving(bare()), serving(host, **JOINING)], has_limit=True, is_partial=True)

    assert refusals(result) == ["change-deferred"]


def test_the_skip_outlasts_a_pool_at_zero_and_ends_with_the_upgrade():
    values = values_of(first_run(bare(device=V100, gpu_operator_version="v26.7.0", gpuready_driver_owner="operator")))

    assert helm_of(later_run(bare(), values=values)) is None
    assert "validator" not in values_of(later_run(bare(**UPGRADE), values=values))


@pytest.mark.parametrize(
    "labels",
    [
        {TYPE: "p3.8xlarge"},
        {TYPE: "Standard_NC6s_v3", "kubernetes.azure.com/accelerator": "nvidia"},
        {TYPE: "Standard_ND40s_v3", "kubernetes.azure.com/accelerator": "nvidia"},
        {"cloud.google.com/gke-accelerator": "nvidia-tesla-p4", "gke-no-default-nvidia-gpu-device-plugin": "true"},
    ],
)
def test_a_cloud_pool_of_old_gpus_gets_the_last_branch_for_them(labels):
    result = cluster_only(node(labels=labels))

    assert values_of(result)["driver"] == {"enabled": True, "version": "580.173.02"}
    assert driver_steps(result) == ["install the operator's driver 580.173.02 on gpu-1"]


def test_a_pool_of_current_gpus_keeps_the_charts_default():
    result = cluster_only(node(labels={TYPE: "p4d.24xlarge"}))

    assert values_of(result)["driver"] == {"enabled": True}
    assert driver_steps(result) == ["install the operator's driver 595.91.07 on gpu-1"]


@pytest.mark.parametrize("stored", [{}, {"gpuready": {"format": 1}}], ids=["someone else's", "ours"])
@pytest.mark.parametrize(("device", "after"), [(V100, "580.173.02"), ("2330", "595.91.07")])
def test_an_upgrade_shows_the_driver_before_and_after(stored, device, after):
    result = later_run(bare(device=device, **UPGRADE), values=stored, **ON_580)

    assert values_of(result).get("driver", {}).get("version", "595.91.07") == after
    assert driver_steps(result) == [f"replace the operator's driver 580.126.20 with {after} on gpu-1"]


def test_an_upgrade_minds_old_gpus_outside_the_inventory():
    other = serving(bare("other"), {"nvidia.com/gpu.family": "pascal"})

    result = later_run(bare(**UPGRADE), nodes=[serving(bare()), other], **ON_580)

    assert values_of(result)["driver"] == {"version": "580.173.02"}


def test_a_change_that_keeps_the_driver_names_none():
    assert driver_steps(later_run(bare(gpu_operator_values={"gfd": {"enabled": True}}))) == []


def test_a_host_with_old_gpus_that_joins_gets_a_driver_of_its_own():
    def has_operators_driver(**facts):
        nodes = [serving(bare()), node("old")]
        result = later_run(bare(), bare("old", device=V100), nodes=nodes, **facts)
        return result["hosts"]["old"]["owners"]["operator_has_driver"]

    assert (has_operators_driver(), has_operators_driver(**ON_580)) == (False, True)


def test_a_host_role_alone_takes_no_rebooting_node_from_the_operator():
    host = bare(device=V100)
    existing = plans.operator(driver=True, toolkit=True, version="v26.3.3")

    result = plans.plan(host, parts=["driver"], cluster=plans.cluster(serving(host, **JOINING), operator=existing))

    assert result["hosts"]["gpu-1"]["work"] == {}


def test_a_node_with_old_gpus_that_joins_without_host_access_downgrades_nobody():
    old = serving(bare("old"), **JOINING)

    result = cluster_only(serving(bare()), old, gpu_device_ids={"old": [V100]}, **RUNNING)

    cause = "These nodes would get the operator's driver 595.91.07, but Volta GPUs need branch 580 or earlier."
    assert (cause, ["old"]) in unsuitable(result)
    assert result["refused"]


def test_a_pool_with_its_own_version_needs_no_pin():
    pools = [
        {"name": "old", "spec": {"nodeSelector": {TYPE: "p3.2xlarge"}, "version": "580.126.20"}},
        {"name": "new", "spec": {"nodeSelector": {TYPE: "p5.48xlarge"}}},
    ]
    nodes = node("old", labels={TYPE: "p3.2xlarge"}), node("new", labels={TYPE: "p5.48xlarge"})

    result = cluster_only(*nodes, given={"gpu_operator_drivers": pools})

    assert "version" not in values_of(result)["driver"]
    assert driver_steps(result) == [
        "install the operator's driver 580.126.20 on old",
        "install the operator's driver 595.91.07 on new",
    ]


@pytest.mark.parametrize(
    ("device", "system", "driver", "why"),
    [
        (V100, "24.04", {"version": "595.91.07"}, "Volta GPUs need branch 580 or earlier"),
        (V100, "24.04", {"kernelModuleType": "open"}, "Volta GPUs don't work with the open kernel modules"),
        (B200, "24.04", {"version": "550.144.03"}, "Blackwell GPUs need branch 570 or later"),
        (V100, "26.04", {}, "NVIDIA has no image of it for ubuntu26.04"),
        ("2330", "20.04", {}, "NVIDIA has no image of it for ubuntu20.04"),
    ],
)
def test_a_driver_that_cannot_serve_a_node_is_refused(device, system, driver, why):
    host = bare(
        "gpu-1", ("ubuntu", system), device, gpuready_driver_owner="operator", gpu_operator_values={"driver": driver}
    )

    ((cause, nodes),) = unsuitable(first_run(host))

    assert (cause.partition(", but ")[2], nodes) == (f"{why}.", ["gpu-1"])


def test_a_host_whose_system_has_no_such_image_gets_packages():
    result = first_run(bare(system=("ubuntu", "26.04"), gpu_operator_version="v26.3.3"))

    assert values_of(result)["driver"] == {"enabled": False}


def test_openshift_is_told_all_three_values():
    channels = {"v26.7": ["gpu-operator-certified.v26.7.2"]}
    offer = {"catalog": "certified-operators", "default_channel": "v26.7", "channels": channels}
    volta = serving(bare(), {"nvidia.com/gpu.family": "volta", DEPLOY: "true", f"{NFD}system-os_release.ID": "rhel"})
    policy = {"metadata": {"name": "gpu-cluster-policy"}, "spec": {"driver": {"enabled": True}}}

    result = cluster_only(
        volta, given=UPGRADE, cluster=RUNNING["cluster"], policy=policy, openshift=fleets.openshift("v26.3.3", [offer])
    )

    (refusal,) = [each for each in result["findings"] if each["severity"] == "error"]
    assert refusal["remedy"].startswith("Give driver.repository, driver.image and driver.version")


def test_nfd_tells_the_gpus_of_a_node_that_waits():
    devices = [("0302", "10de", V100), ("0403", "10de", "10f0"), ("0300", "1a03", "2000")]
    elements = [{"attributes": dict(zip(("class", "vendor", "device"), each, strict=True))} for each in devices]

    class Api:
        def list(self, _path, label_selector):
            assert label_selector == "nfd.node.kubernetes.io/node-name in (old)"
            labels = {"nfd.node.kubernetes.io/node-name": "old"}
            spec = {"features": {"instances": {"pci.device": {"elements": elements}}}}
            return [{"metadata": {"labels": labels}, "spec": spec}, {"metadata": {"labels": labels}, "spec": {}}]

    assert node_features.gpu_device_ids(Api(), ["old"]) == {"old": [V100]}


@pytest.mark.skipif(not fleets.UPSTREAM.exists(), reason="../shared/data/upstream is absent")
@pytest.mark.parametrize("version", fleets.VERSIONS)
def test_the_table_of_default_drivers_is_the_charts(version):
    assert releases.default_driver(version) == fleets.chart_defaults(version)["driver"]["version"]
