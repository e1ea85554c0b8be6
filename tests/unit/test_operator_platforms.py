"""Which nodes decide the operator's platform, and which its pods stay off."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube import objects

from support import plans
from support.fleets import NFD, bare, cluster_only, first_run, later_run, own, refusals, serving, values_of
from support.plans import node, release
from support.steps import created, helm_of

TYPE = "node.kubernetes.io/instance-type"
CONTAINERD_2 = {"runtime": "containerd://2.1.4"}
AKS = {"kubernetes.azure.com/cluster": "MC_gpus", "kubernetes.azure.com/accelerator": "nvidia"}
GKE = {"cloud.google.com/gke-accelerator": "nvidia-l4", "gke-no-default-nvidia-gpu-device-plugin": "true"}
UNSUPPORTED = [
    {"kubernetes.io/os": "windows"},
    {"kubernetes.io/os": "linux", "eks.amazonaws.com/compute-type": "fargate"},
    {"kubernetes.io/os": "linux", "type": "virtual-kubelet"},
]


def suppliers(values):
    return values["driver"]["enabled"], values["toolkit"]["enabled"]


def worker_runs_on(values, labels):
    daemonset = {"spec": {"template": {"spec": values["node-feature-discovery"]["worker"]}}}
    return not objects.unmet_selectors(daemonset, {"metadata": {"name": "any", "labels": labels}})


def test_nfds_worker_stays_off_the_nodes_that_cannot_run_it():
    values = values_of(first_run(own()))

    assert [worker_runs_on(values, labels) for labels in UNSUPPORTED] == [False] * 3
    assert worker_runs_on(values, {"kubernetes.io/os": "linux", "eks.amazonaws.com/compute-type": "auto"})


def test_an_earlier_release_changes_only_once_such_a_node_joins():
    earlier = values_of(first_run(bare()))
    del earlier["node-feature-discovery"]["worker"]["affinity"]

    assert helm_of(later_run(bare(), values=earlier)) is None
    joined = later_run(bare(), values=earlier, nodes=[serving(bare()), node("fargate", labels=UNSUPPORTED[1])])
    assert not worker_runs_on(values_of(joined), UNSUPPORTED[1])


@pytest.mark.parametrize("labels", UNSUPPORTED)
def test_the_gpus_of_such_a_node_are_not_waited_for(labels):
    other = node("other", labels={**AKS, **labels}, has_gpu=True, resources={"nvidia.com/gpu": 100})

    assert cluster_only(node(labels=AKS), other)["cluster"]["wait_for"] == ["gpu-1"]


def test_the_deployments_stay_off_windows():
    values = values_of(cluster_only(node(labels=AKS), node("windows", labels=UNSUPPORTED[0])))

    assert values["operator"]["nodeSelector"] == {"kubernetes.io/os": "linux"}
    assert values["node-feature-discovery"]["master"]["nodeSelector"] == {"kubernetes.io/os": "linux"}


@pytest.mark.parametrize(
    ("asked", "others"),
    [
        ({"operator": {"nodeSelector": {"pool": "system"}}}, [node("windows", labels=UNSUPPORTED[0])]),
        ({"node-feature-discovery": {"worker": {"affinity": {"podAntiAffinity": {}}}}}, []),
    ],
    ids=["a selector", "an affinity"],
)
def test_placement_that_is_merged_with_the_users_is_kept_by_the_next_run(asked, others):
    given = {"gpu_operator_values": asked}
    values = values_of(cluster_only(node(labels=AKS, **CONTAINERD_2), *others, given=given))
    installed = {"cluster": {"operator": plans.operator(driver=True, toolkit=True)}, "release": release(values)}

    result = cluster_only(serving(bare(), AKS, **CONTAINERD_2), *others, given=given, **installed)

    assert (refusals(result), helm_of(result)) == ([], None)


@pytest.mark.parametrize(
    ("size", "expected"), [("Standard_D8s_v5", ["no-gpu-found"]), ("Standard_NC40ads_H100_v5", [])]
)
def test_an_aks_node_without_the_accelerator_label_is_judged_by_its_size(size, expected):
    pool = node(labels={"kubernetes.azure.com/cluster": "MC_gpus", TYPE: size}, **CONTAINERD_2)

    assert refusals(cluster_only(pool)) == expected


@pytest.mark.parametrize(
    "cpu",
    [
        {"os_image": "Bottlerocket OS 1.50.0 (aws-k8s-1.34)", "labels": {TYPE: "m7i.large"}},
        {"os_image": "Container-Optimized OS from Google", "kubelet_version": "v1.34.1-gke.100"},
        {"os_image": "Talos (v1.15.0)", "labels": {f"{NFD}kernel-version.major": "6"}},
    ],
)
def test_nothing_is_installed_for_nodes_that_are_known_to_have_no_gpu(cpu):
    result = cluster_only(node("cpu", **cpu))

    assert (refusals(result), result["cluster"]) == (["no-gpu-found"], None)


def test_a_platform_is_stored_only_once_a_node_of_it_shows_a_gpu():
    talos = {"os_image": "Talos (v1.15.0)", **CONTAINERD_2}
    first = cluster_only(node(**talos))
    installed = {"cluster": {"operator": plans.operator(toolkit=True)}, "release": release(values_of(first))}

    second = cluster_only(serving(bare(), **talos), earlier=first["cluster"], **installed)

    assert values_of(first)["gpuready"] == {"format": 1}
    assert values_of(second) == {**values_of(first), "gpuready": {"format": 1, "platform": "talos"}}


def test_a_platform_stored_from_other_nodes_gives_way_to_the_first_gpu_node():
    stored = values_of(cluster_only(node(os_image="Bottlerocket OS 1.50.0", labels={TYPE: "g6.xlarge"})))
    joined = node(os_image="Amazon Linux 2023.9", labels={TYPE: "g6.xlarge"})

    result = cluster_only(
        joined,
        given={"gpuready_allow_disruption": True},
        cluster={"operator": plans.operator(cdi=False)},
        release=release(stored),
    )

    assert (values_of(result)["gpuready"]["platform"], "devicePlugin" in values_of(result)) == ("amazon", False)


def test_a_node_that_joins_brings_no_platform_to_the_nodes_that_work():
    values = values_of(cluster_only(node(labels={TYPE: "g6.xlarge"}, **CONTAINERD_2)))
    joined = serving(own("rocket"), os_image="Bottlerocket OS 1.50.0", **CONTAINERD_2)
    installed = {"cluster": {"operator": plans.operator(driver=True, toolkit=True)}, "release": release(values)}

    assert helm_of(cluster_only(serving(bare(), **CONTAINERD_2), joined, **installed)) is None


@pytest.mark.parametrize(
    ("facts", "given"),
    [
        ({"runtime_handlers": ["nvidia-container-runtime", "untrusted"]}, {}),
        ({}, {"gpuready_driver_owner": "host"}),
        (
            {},
            {
                "gpu_operator_values": {
                    "driver": {"enabled": False},
                    "operator": {"runtimeClass": "nvidia-container-runtime"},
                }
            },
        ),
    ],
)
def test_the_stock_image_of_aks_keeps_its_driver_and_its_toolkit(facts, given):
    result = cluster_only(node(labels=AKS, **facts), given=given)
    values = values_of(result)

    assert (suppliers(values), values["operator"]) == ((False, False), {"runtimeClass": "nvidia-container-runtime"})
    assert [each["kind"] for each in created(result)] == ["Namespace"]


def test_a_working_release_isnt_upgraded_only_to_store_its_platform():
    given = {"gpuready_driver_owner": "host"}
    values = values_of(cluster_only(node(**CONTAINERD_2), given=given))
    installed = {"cluster": {"operator": plans.operator(toolkit=True)}, "release": release(values)}

    result = cluster_only(serving(own(), AKS, **CONTAINERD_2), given=given, **installed)

    assert (refusals(result), helm_of(result)) == ([], None)


def test_an_aks_pool_without_a_driver_gets_the_operators():
    values = values_of(cluster_only(node(labels=AKS, runtime_handlers=["runc"])))

    assert (suppliers(values), "operator" in values) == ((True, True), False)


@pytest.mark.parametrize(
    ("labels", "given", "folder"),
    [
        ({"cloud.google.com/gke-gpu-driver-version": "default"}, {}, "/home/kubernetes/bin/nvidia"),
        ({}, {"gpuready_driver_owner": "host"}, "/home/kubernetes/bin/nvidia"),
        ({}, {}, None),
    ],
)
def test_ubuntu_on_gke_has_googles_paths_with_googles_driver(labels, given, folder):
    pool = node(labels={**GKE, **labels}, kubelet_version="v1.34.1-gke.100", **CONTAINERD_2)

    values = values_of(cluster_only(pool, given=given))

    assert suppliers(values) == (not folder, True)
    assert (values["toolkit"].get("installDir"), values.get("hostPaths", {}).get("driverInstallDir")) == (
        folder,
        folder,
    )


def test_talos_needs_the_operator_that_leaves_containerds_folders_alone():
    talos = node(os_image="Talos (v1.15.0)", **CONTAINERD_2)

    assert refusals(cluster_only(talos, given={"gpu_operator_version": "v26.3.3"})) == ["runtime-unsupported"]
