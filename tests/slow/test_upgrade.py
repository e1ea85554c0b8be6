"""The life of a fleet of three GPU nodes: site, rollouts that fail and that succeed, and uninstall."""

import contextlib

from lab import states, workload
from lab.archive.catalog import NEWER, OLDER
from lab.client import get, kubectl, playbook, put, sh, start_playbook
from lab.rollouts import GPU_HOSTS, NEW, OLD, state
from lab.story import Story

SCENARIO = "rollout"
at_first = {}
story = Story()


@contextlib.contextmanager
def nothing_changes():
    before = state()
    yield
    assert states.differences(before, state()) == {}


@story.step
def uninstall_has_nothing_to_do_on_an_untouched_fleet():
    ran = playbook("uninstall").succeeded()

    assert (set(ran.results.values()), set(ran.changed.values())) == ({"nothing to remove"}, {0})


@story.step
def site_points_to_upgrade():
    playbook("site", **OLD).succeeded()
    workload.deploy(replicas=4)

    ran = playbook("plan", **{**NEW, "nvidia_container_toolkit_version": "1.19.1"}).succeeded()

    assert "driver-version-differs" in ran.output
    assert "Run gpuready.nvidia.upgrade" in ran.output


@story.step
@nothing_changes()
def check_mode():
    ran = playbook("upgrade", "--check", **NEW).succeeded()

    assert f"replace driver {OLDER} (package) with {NEWER} from ubuntu (open modules)" in ran.steps
    assert ran.results == {"cpu-1": "no GPU", **dict.fromkeys(GPU_HOSTS, "would change")}


@story.step
@nothing_changes()
def no_node_changes_unless_each_can_get_the_version():
    ran = playbook("upgrade", **{**OLD, "nvidia_driver_package_version": "620.32.03"})

    ran.failed_with("package-version-conflict", "Done: none. Failed: gpu-1, gpu-2. Untouched: gpu-3.")
    assert "Cordon the node" not in ran.output


@story.step
@nothing_changes()
def a_budget_that_allows_nothing_is_named():
    workload.budget(at_least=4)
    pods = workload.ready_pods()

    ran = playbook("upgrade", gpu_upgrade_eviction_timeout=3, **NEW)

    ran.failed_with("eviction-blocked (gpu-1)", f"The disruption budget {workload.NAME} needs 4 healthy pods")
    assert ran.results["gpu-1"] == "failed: eviction-blocked, unchanged"
    assert workload.ready_pods() == pods


@story.step
@nothing_changes()
def a_bad_driver_stops_at_the_canary():
    workload.budget(at_least=3)
    put("gpu-1", "/etc/lab-bad-driver", NEWER)

    ran = playbook("upgrade", **NEW)

    sh("gpu-1", "rm /etc/lab-bad-driver")
    ran.failed_with("could not insert 'nvidia'", "Done: none. Failed: gpu-1. Untouched: gpu-2, gpu-3.")
    assert ran.results["gpu-1"] == "failed: driver-not-loaded, rolled back"
    assert ran.table["gpu-1"]["DRIVER"] == f"{OLDER} (package)"
    assert "unschedulable" not in get("node", "gpu-1")["spec"]


@story.step
def a_rollout_keeps_the_budget_and_keeps_a_second_one_out():
    pods = workload.ready_pods()

    with workload.watched() as ready:
        first = start_playbook("upgrade", **NEW).until_task("Download the new packages")
        second = playbook("upgrade", "--limit=gpu-3", **NEW)
        ran = first.result().succeeded()

    second.failed_with("upgrade-in-progress")
    assert min(ready) == 3
    assert not pods.keys() & workload.ready_pods().keys()
    assert {tuple(ran.table[name][column] for column in ("DRIVER", "TOOLKIT", "RESULT")) for name in GPU_HOSTS} == {
        (f"{NEWER} (package)", "1.20.1-1", "upgraded")
    }
    assert sh("gpu-1", "systemctl is-active nvidia-fabricmanager").strip() == "active"


@story.step
def nothing_is_left_to_do():
    for name in ("upgrade", "site"):
        assert set(playbook(name, **NEW).succeeded().changed.values()) == {0}


@story.step
def a_killed_run_is_finished_by_the_next_and_someone_elses_cordon_stays():
    """test_killed_rollouts.py kills it at every step."""
    kubectl("cordon", "gpu-3")
    start_playbook("upgrade", "--limit=gpu-3", **OLD).until_task("Load the driver").kill()

    playbook("plan", **OLD).failed_with("upgrade-interrupted (gpu-3)")
    ran = playbook("upgrade", "--limit=gpu-3", **OLD).succeeded()

    assert (ran.table["gpu-3"]["DRIVER"], ran.results["gpu-3"]) == (f"{OLDER} (package)", "upgraded")
    assert get("node", "gpu-3")["spec"]["unschedulable"]
    kubectl("uncordon", "gpu-3")


@story.step
@nothing_changes()
def uninstall_refuses_while_pods_have_gpus():
    playbook("uninstall").failed_with("driver-in-use", f"default/{workload.NAME}-", "gpuready_allow_disruption")

    ran = playbook("uninstall", "--check", gpuready_allow_disruption=True).succeeded()

    assert "remove the GPU Operator" in ran.steps


@story.step
def uninstall_leaves_only_what_the_manual_lists():
    workload.remove()

    ran = playbook("uninstall", gpu_uninstall_crds=True).succeeded()

    assert ran.results == {"cpu-1": "nothing to remove", **dict.fromkeys(GPU_HOSTS, "removed")}
    assert states.beyond_the_manual(at_first, states.of_everything("cpu-1", *GPU_HOSTS)) == {}
    assert set(playbook("uninstall", gpu_uninstall_crds=True).succeeded().changed.values()) == {0}


def test_a_fleets_life(subtests):
    at_first.update(states.of_everything("cpu-1", *GPU_HOSTS))
    story.run(subtests)
