"""A bare node under a GPUCluster, through the real scheduler and kubelet: site, upgrade and uninstall."""

from lab import paths, states
from lab.archive.catalog import NEWER
from lab.client import cluster_module, get, kubectl, playbook
from lab.operands import WITHOUT_DRA_EXTRAS
from lab.pods import deploy_with_claims
from lab.rollouts import NEW, OLD
from lab.story import Story

SCENARIO = "dra"
story, before = Story(), {}


def run(name, **variables):
    return playbook(name, gpu_operator_timeout=300, gpu_operator_values=WITHOUT_DRA_EXTRAS, **variables)


def workloads():
    return {pod["metadata"]["uid"] for pod in get("pods", "--selector=app=trainer")["items"]}


@story.step
def a_bare_node_is_proven_and_a_rerun_changes_nothing():
    before.update(states.of_everything("gpu-1"))

    first = run("site", gpuready_delivery="dra", **OLD).succeeded()

    assert (first.table["gpu-1"]["OFFERS"], first.results["gpu-1"]) == ("2 gpu.nvidia.com", "proven")
    assert "asks for nvidia.com/gpu stays Pending" in first.output
    assert get("resourceclaims", "--all-namespaces", "--selector=app.kubernetes.io/name=gpuready-test")["items"] == []
    again = run("site", **OLD).succeeded()
    assert (again.changed, again.results) == ({"gpu-1": 0}, {"gpu-1": "proven earlier"})
    playbook("doctor", gpu_doctor_fail_on="warning", gpu_doctor_output_dir=paths.STATE / "doctor").succeeded()


@story.step
def a_node_whose_gpus_are_all_claimed_is_busy():
    deploy_with_claims("trainer", 2)

    assert [node["result"] for node in cluster_module("gpu_pod_test")["nodes"]] == ["busy"]


@story.step
def an_upgrade_evicts_the_pods_that_hold_claims():
    kubectl("scale", "deployment/trainer", "--replicas=1")
    running = workloads()

    row = run("upgrade", **NEW).succeeded().table["gpu-1"]

    assert (row["DRIVER"], row["RESULT"]) == (f"{NEWER} (package)", "upgraded")
    assert not get("node", "gpu-1")["spec"].keys() & {"unschedulable", "taints"}
    kubectl("rollout", "status", "--timeout=120s", "deployment/trainer")
    assert running.isdisjoint(workloads())


@story.step
def uninstall_needs_consent_while_a_pod_has_a_claim_and_then_leaves_only_what_the_manual_lists():
    run("uninstall").failed_with("driver-in-use", "default/trainer")

    ran = run("uninstall", gpu_uninstall_crds=True, gpuready_allow_disruption=True).succeeded()

    assert ran.results == {"gpu-1": "removed"}
    kubectl("delete", "deployments,resourceclaimtemplates", "trainer", "--cascade=foreground")
    assert states.beyond_the_manual(before, states.of_everything("gpu-1")) == {}


def test_a_nodes_life(subtests):
    story.run(subtests)
