import itertools

import pytest
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.model import PARTS
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.tags import chosen_parts
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._report import Run, Table

from support.plans import cluster, converged, member, observed

SOME = [parts for count in (1, 2, 3) for parts in itertools.combinations(PARTS, count)]


@pytest.mark.parametrize(
    ("inherited", "run", "skip", "parts"),
    [
        ([], ["all"], [], list(PARTS)),
        ([], ["nvidia_runtime", "dns", "nvidia_driver"], [], ["driver", "runtime"]),
        ([], ["all"], ["gpu_operator", "dns"], ["driver", "toolkit", "runtime"]),
        ([], ["dns"], [], []),
        ([], ["always"], [], []),
        (["gpus"], ["gpus"], ["nvidia_driver"], ["toolkit", "runtime", "operator"]),
        (["gpus", "never"], ["all"], [], []),
        (["gpus", "never"], ["gpus"], [], list(PARTS)),
    ],
)
def test_tags_choose_as_they_would_among_tasks(inherited, run, skip, parts):
    assert chosen_parts(["always", *inherited], run, skip) == parts


@pytest.mark.parametrize("parts", SOME, ids="+".join)
def test_no_choice_of_parts_plans_anothers_work_or_claims_a_proof(parts):
    fresh, done = (observed(host, cluster=cluster()) for host in (member(), converged()))

    assert set(fleet.plan(fresh, parts)["hosts"]["gpu-1"]["work"]) <= set(parts)
    planned = fleet.plan(done, parts)
    assert bool(planned["cluster"]) == bool({"runtime", "operator"} & set(parts))
    result = Table(Run(done, planned)).as_data()["gpu-1"]["result"]
    assert result == ("not reached" if "operator" in parts else "tagged parts done")
