"""Runs without host access."""

from dataclasses import replace

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.settling import WaitForLabel

from support import plans
from support.fleets import DEPLOY, DRIVER, bare, cluster_only, later_run, openshift, own, refusals, serving, values_of
from support.plans import node, release
from support.steps import created, helm_of, lines_of, this_round

RUNNING = {"cluster": {"operator": plans.operator(driver=True, toolkit=True)}, "release": release({})}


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
    assert [each["kind"] for each in created(result)] == ["Namespace", "ResourceQuota"]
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
    assert this_round(result, WaitForLabel)[0].is_open


def test_a_platforms_values_outlast_its_nodes():
    values = values_of(cluster_only(node(os_image="Talos (v1.15.0)", runtime="containerd://2.1.4", has_gpu=True)))
    ready = node(has_gpu=True, stage="ready", os_image="another", resources={"nvidia.com/gpu": 1})

    assert (
        helm_of(cluster_only(ready, cluster={"operator": plans.operator(toolkit=True)}, release=release(values)))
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


@pytest.mark.parametrize(("owner", "label"), [("host", "true"), ("operator", "pre-installed")])
def test_a_serving_nodes_driver_keeps_its_owner(owner, label):
    assert refusals(
        cluster_only(serving(bare(), {DEPLOY: label}), given={"gpuready_driver_owner": owner}, **RUNNING)
    ) == ["owner-conflict"]


def test_a_node_for_virtual_machines_isnt_waited_for():
    machines = serving(bare("vm"), {"nvidia.com/gpu.workload.config": "vm-passthrough"}, resources={}, has_gpu=False)
    policy = {"metadata": {"name": "cluster-policy"}, "spec": {"driver": DRIVER, "sandboxWorkloads": {"enabled": True}}}

    assert cluster_only(serving(bare()), machines, policy=policy, **RUNNING)["cluster"]["wait_for"] == ["gpu-1"]


def test_the_image_of_eks_nodes_without_a_gpu_doesnt_count():
    kind = "node.kubernetes.io/instance-type"
    cpu = node("cpu", os_image="Amazon Linux 2023.9", labels={kind: "m7i.large"})

    assert values_of(cluster_only(cpu, node(labels={kind: "g6e.xlarge"})))["driver"] == {"enabled": True}


def test_point_releases_are_one_system():
    nodes = node(os_image="Ubuntu 22.04.4 LTS"), node("gpu-2", os_image="Ubuntu 22.04.5 LTS")

    assert values_of(cluster_only(*nodes, cluster={"kubernetes_version": "v1.28.0"}))["driver"] == {"enabled": True}


def test_an_operator_that_olm_reports_unwell_keeps_its_version():
    offer = {"catalog": "certified-operators", "channels": {"v26.7": ["gpu-operator-certified.v26.7.0"]}}

    result = later_run(
        bare(gpuready_allow_disruption=True), release=None, openshift=openshift("v25.3.0", [offer], has_succeeded=False)
    )

    assert lines_of(result) == ["wait for GPUs on gpu-1", "run a test pod on gpu-1"]
