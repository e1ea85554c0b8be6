"""What an uninstall removes, and what it leaves."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.packages.names import is_bootable
from ansible_collections.gpuready.nvidia.plugins.module_utils._rollout import traces
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.uninstall import plan
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.uninstall.cluster import ClusterRemoval

from support import plans
from support.day_two import CLIENT, CUT_OFF, in_cluster, packaged
from support.fleets import refusals, serving
from support.hosts import codes

NO_TRACES = {"record": None, "objects": [], "has_own_nfd": False, "marked": [], "crds": []}
RECORD = {"format": 1, "namespace": "gpus", "had_nfd": False}


def alone(**changes):
    return plan.plan(plans.observed(packaged(is_node=False, **changes)), None)


def test_the_handler_goes_before_its_program_and_the_driver_last():
    assert list(alone()["hosts"]["gpu-1"]["work"]) == ["runtime", "toolkit", "driver"]


def test_an_untouched_node_under_someone_elses_operator_is_left_alone():
    planned = plan.plan(in_cluster(plans.converged(), release=plans.release({})), NO_TRACES)

    assert (planned["batches"], planned["cluster"], codes(planned["findings"])) == (
        [],
        ClusterRemoval(),
        ["operator-kept"],
    )


def test_a_node_that_keeps_its_stack_keeps_someone_elses_operator():
    host = packaged(installed_by_us={"fabric": True}, runtime=plans.runtime(plans.READY))

    planned = plan.plan(in_cluster(host, release=plans.release({})), NO_TRACES)

    assert (planned["batches"], planned["cluster"]) == ([["gpu-1"]], ClusterRemoval())


@pytest.mark.parametrize(("name", "expected"), [("python3", ["driver-in-use"]), ("nvidia-device-p", [])])
def test_a_container_counts_whether_or_not_it_asked_kubernetes(name, expected):
    host = packaged(gpu_users=[{"pid": 7, "name": name, "in_container": True}])

    assert refusals(plan.plan(in_cluster(host), NO_TRACES)) == expected


def test_a_driver_that_was_there_before_stays_loaded_after_an_upgrade():
    assert not alone(inherited=["driver"])["hosts"]["gpu-1"]["work"]["driver"]["unloads"]


def test_the_operator_stays_for_a_node_outside_the_run():
    host = packaged()
    nodes = [serving(host, proof="x"), serving(packaged(name="gpu-2"))]

    removal = plan.plan(in_cluster(host, nodes=nodes), NO_TRACES)["cluster"]

    (operands,), (traces,) = removal.before_hosts, removal.after_hosts
    assert (operands.nodes, traces.operator_stays) == (["gpu-1"], True)


def test_the_record_lets_the_next_run_finish():
    observed = plans.observed(packaged(), cluster=plans.cluster())

    removal = plan.plan(observed, {**NO_TRACES, "record": RECORD})["cluster"]

    assert (removal.before_hosts[-1].namespace, removal.after_hosts[0].is_whole) == ("gpus", True)


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"gpu_users": [CLIENT]}, "driver-in-use"),
        ({"upgrade": CUT_OFF}, "upgrade-interrupted"),
        ({"unread": {"/var/lib/gpuready/packages.json": "it is damaged"}}, "file-inaccessible"),
    ],
)
def test_refusals(changes, code):
    assert refusals(alone(**changes)) == [code]


def test_a_node_needs_its_own_cluster():
    assert refusals(plan.plan(plans.observed(packaged()), None)) == ["host-only"]
    assert "wrong-cluster" in refusals(plan.plan(in_cluster(packaged(), nodes=[plans.node("other")]), NO_TRACES))


def test_a_nodes_own_labels_are_kept_or_restored():
    labels = {
        "nvidia.com/gpu.present": "true",
        "nvidia.com/mig.config": "all-1g.10gb",
        "nvidia.com/gpu.workload.config": "container",
        "feature.node.kubernetes.io/pci-10de.present": "true",
    }
    before = {"gpuready.nvidia/before": '{"format": 1, "labels": {"nvidia.com/mig.config": "all-balanced"}}'}

    patch = traces.cleaning({"metadata": {"name": "gpu-1", "labels": labels, "annotations": before}}, RECORD)

    assert patch["labels"] == {"nvidia.com/gpu.present": None, "nvidia.com/mig.config": "all-balanced"}


def test_kernels_are_told_from_what_builds_modules_for_them():
    kernels = ["linux-image-amd64", "linux-modules-6.8.0-1-nvidia", "kernel-core", "kernel-default"]
    tools = ["linux-headers-amd64", "linux-compiler-gcc-12-x86", "linux-libc-dev", "kernel-devel", "kernel-srpm-macros"]

    assert list(filter(is_bootable, [*kernels, *tools])) == kernels
