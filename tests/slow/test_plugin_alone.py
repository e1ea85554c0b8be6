"""A bare K3s box with the device plugin alone: site, time-slicing, upgrade and uninstall."""

from lab import paths, states
from lab.archive.catalog import NEWER
from lab.client import cluster_module, get, playbook
from lab.pods import gpu_nodes_in_pod
from lab.rollouts import NEW, OLD
from lab.story import Story

SCENARIO = "k3s-box"
story, before = Story(), {}


@story.step
def a_bare_node_is_proven_and_a_rerun_changes_nothing():
    before.update(states.of_everything("gpu-1"))

    row = playbook("site", gpuready_delivery="device-plugin", **OLD).succeeded().table["gpu-1"]

    assert (row["OFFERS"], row["RESULT"]) == ("2 nvidia.com/gpu", "proven")
    assert [each["metadata"]["namespace"] for each in get("pods", "--all-namespaces")["items"]] == [
        "nvidia-device-plugin"
    ]
    again = playbook("site", **OLD).succeeded()
    assert (again.changed, again.results) == ({"gpu-1": 0}, {"gpu-1": "proven earlier"})


@story.step
def a_pod_gets_only_the_gpus_that_it_asks_for():
    assert gpu_nodes_in_pod("thief") == []


@story.step
def time_slicing_doubles_the_offer_and_the_doctor_agrees():
    row = playbook("site", gpu_operator_time_slices=2, **OLD).succeeded().table["gpu-1"]

    assert (row["OFFERS"], row["RESULT"]) == ("4 nvidia.com/gpu (2 time-sliced)", "proven")
    playbook("doctor", gpu_doctor_fail_on="warning", gpu_doctor_output_dir=paths.STATE / "doctor").succeeded()


@story.step
def an_upgrade_takes_the_plugin_off_the_node_and_puts_it_back():
    row = playbook("upgrade", gpu_operator_time_slices=2, **NEW).succeeded().table["gpu-1"]

    assert (row["DRIVER"], row["RESULT"]) == (f"{NEWER} (package)", "upgraded")
    assert not get("node", "gpu-1")["spec"].keys() & {"unschedulable", "taints"}
    assert cluster_module("cluster_info")["nodes"][0]["resources"] == {"nvidia.com/gpu": 4}


@story.step
def uninstall_leaves_only_what_the_manual_lists():
    assert playbook("uninstall").succeeded().results == {"gpu-1": "removed"}

    assert states.beyond_the_manual(before, states.of_everything("gpu-1")) == {}


def test_a_boxs_life(subtests):
    story.run(subtests)
