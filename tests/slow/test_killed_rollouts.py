"""A rollout that is killed at each of its steps in turn, and then finished by the next."""

import pytest

from lab import states, workload
from lab.client import playbook, start_playbook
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
