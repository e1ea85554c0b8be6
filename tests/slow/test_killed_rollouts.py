"""A rollout that is killed at each of its steps in turn, and then finished by the next."""

import pytest

from lab import states, workload
from lab.client import playbook, sh, start_playbook
from lab.rollouts import NEW, OLD, STEPS, state

SCENARIO = "rollout"
LIMIT = "--limit=gpu-1"


@pytest.fixture(scope="module")
def undisturbed():
    """Each set of versions, with the state in which a run that isn't killed ends."""
    playbook("site", **OLD).succeeded()
    workload.deploy(replicas=4)
    workload.budget(at_least=3)
    return [(versions, playbook("upgrade", LIMIT, **versions).succeeded() and state()) for versions in (NEW, OLD)]


@pytest.mark.parametrize("step", STEPS)
def test_the_next_run_ends_in_the_same_state(undisturbed, step):
    versions, wanted = undisturbed[0]
    undisturbed.reverse()

    with workload.watched() as ready:
        start_playbook("upgrade", LIMIT, **versions).until_task(step).kill()
        playbook("upgrade", LIMIT, **versions).succeeded()

    assert states.differences(wanted, state()) == {}
    assert min(ready) >= 3


def test_a_node_whose_driver_wont_unload_is_rebooted_only_with_consent(undisturbed):
    versions, _ = undisturbed[0]
    sh("gpu-1", "touch /run/lab-driver-in-use")
    before = state()

    refused = playbook("upgrade", LIMIT, **versions).failed_with("gpuready_allow_reboot")
    assert (refused.results["gpu-1"], state()) == ("failed: driver-in-use, rolled back", before)
    ran = playbook("upgrade", LIMIT, gpuready_allow_reboot=True, **versions).succeeded()

    assert ran.table["gpu-1"]["DRIVER"] == f"{versions['nvidia_driver_package_version']} (package)"
    assert ran.results["gpu-1"] == "upgraded"
