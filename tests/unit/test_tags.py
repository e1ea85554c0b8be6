import itertools

import pytest
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.model import PARTS
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.table import Ending, Table
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.tags import chosen_parts

from support.fleets import bare, first_run, later_run, serving
from support.plans import cluster, converged, member, observed
from support.steps import held

SOME = [parts for count in (1, 2, 3) for parts in itertools.combinations(PARTS, count)]


@pytest.mark.parametrize(
    ("inherited", "run", "skip", "parts"),
    [
        ([], ["all"], [], list(PARTS)),
        ([], ["nvidia_runtime", "dns", "nvidia_driver"], [], ["driver", "runtime"]),
        ([], ["all"], ["gpu_operator", "dns"], ["driver", "toolkit", "runtime"]),
        ([], ["dns"], [], []),
        ([], ["always"], [], []),
        ([], ["all"], ["all"], []),
        (["gpus"], ["gpus"], ["nvidia_driver"], ["toolkit", "runtime", "operator"]),
        (["gpus", "never"], ["all"], [], []),
        (["gpus", "never"], ["gpus"], [], list(PARTS)),
    ],
)
def test_tags_choose_as_they_would_among_tasks(inherited, run, skip, parts):
    assert chosen_parts(["always", *inherited], run, skip) == parts


@pytest.mark.parametrize("skipped", SOME, ids="+".join)
def test_a_skipped_part_gets_no_work_and_no_proof_is_claimed(skipped):
    fresh, done = (observed(host, cluster=cluster(), skipped=skipped) for host in (member(), converged()))

    assert not set(fleet.plan(fresh)["hosts"]["gpu-1"]["work"]) & set(skipped)
    planned = fleet.plan(done)
    assert bool(planned["cluster"]) == ("operator" not in skipped)
    result = Table(Ending(done, planned)).rows()["gpu-1"].result
    assert result == ("tagged parts done" if "operator" in skipped else "not reached")


def test_tags_give_no_host_a_driver_that_the_operator_is_to_supply():
    planned = first_run(bare(), skipped=["operator"])

    assert (planned["hosts"]["gpu-1"]["steps"], planned["cluster"]) == ([], None)


def test_a_running_operator_is_still_kept_off_a_host_that_gets_its_own_driver():
    host = bare(gpuready_driver_owner="host")

    planned = later_run(host, nodes=[serving(host, resources={})], skipped=["toolkit", "runtime", "operator"])

    assert "driver" in planned["hosts"]["gpu-1"]["work"]
    assert held(planned) == {"gpu-1": {"labels": {"nvidia.com/gpu.deploy.driver": "false"}}}
    assert planned["cluster"]["before_hosts"] == planned["cluster"]["steps"]
