"""The task files and the Python that plans for them agree: nothing is planned and never run, or read and never written."""

import importlib
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpuready.nvidia.plugins.action import _node_step
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube import steps
from ansible_collections.gpuready.nvidia.plugins.modules import _host_step
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.steps import Marker
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade.move import Transition
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.kinds import KINDS
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.state import HostState, Schedule

from support import plans
from support.fleets import bare, first_run

ROOT = Path(__file__).parents[2]
PLUGINS = "ansible_collections.gpuready.nvidia.plugins"
FILES = [
    path for pattern in ("playbooks/*.yml", "roles/*/tasks/*.yml", "roles/*/vars/*.yml") for path in ROOT.glob(pattern)
]
TEXT = "\n".join(path.read_text() for path in FILES)
SOURCE = "\n".join(path.read_text() for path in ROOT.glob("plugins/**/*.py"))


def mappings(data):
    if isinstance(data, dict):
        yield data
    for inner in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from mappings(inner)


MAPPINGS = [mapping for path in FILES for mapping in mappings(yaml.safe_load(path.read_text()))]


def calls(action):
    return [task[name] or {} for task in MAPPINGS if (name := f"gpuready.nvidia.{action}") in task]


def read(pattern):
    return set(re.findall(pattern, TEXT))


def test_every_private_variable_that_is_read_is_written_and_the_other_way_round():
    written = [name for mapping in MAPPINGS for name in (*mapping, mapping.get("register"), mapping.get("loop_var"))]
    private = {name for name in written if str(name).startswith("__")}
    used = {name for name in read(r"\b__[a-z_]+") if len(re.findall(rf"\b{name}\b", TEXT)) > written.count(name)}

    assert used == private


def test_python_reads_no_private_variable():
    assert re.findall(r"""["']__(?:gpu|nvidia)_\w+""", SOURCE) == []


@pytest.mark.parametrize(
    ("pattern", "offered"),
    [
        (r"lookup\('gpuready.nvidia._run'\)\.(\w+)", Schedule().for_tasks()),
        (r"lookup\('gpuready.nvidia._run', inventory_hostname\)\.(\w+)", HostState("").for_tasks(Schedule())),
    ],
    ids=["the schedule", "a host's state"],
)
def test_the_task_files_read_all_that_the_store_offers_and_no_more(pattern, offered):
    assert read(pattern) == offered.keys()


def test_they_read_only_what_a_transition_has():
    assert read(r"__gpu_upgrade_transition\.(\w+)") <= Transition.__annotations__.keys()


@pytest.mark.parametrize(
    ("role", "part", "host"),
    [
        ("nvidia_driver", "driver", bare(gpuready_driver_owner="host")),
        ("nvidia_container_toolkit", "toolkit", plans.member()),
        ("nvidia_runtime", "runtime", plans.member()),
    ],
)
def test_a_role_reads_all_the_work_that_is_planned_for_it_and_no_more(role, part, host):
    assert read(rf"__{role}_work\.(\w+)") == first_run(host)["hosts"]["gpu-1"]["work"][part].keys()


def test_every_step_on_a_host_or_its_node_has_a_task():
    def named(action):
        return {name for call in calls(action) for name in re.findall(r"'(\w+)'", call["step"]) or [call["step"]]}

    assert named("_host_step") == _host_step._STEPS.keys() - {"lock", "find_kernel"} | {"remove_handler"}
    assert named("_node_step") == set(_node_step.ActionModule.ARGUMENTS["step"]["choices"])


def test_every_kind_of_run_is_started_somewhere():
    assert read(r"__gpu_plan_run: (\w+)") | read(r"__gpu_plan_run \| default\('(\w+)'") == KINDS.keys()


@pytest.mark.parametrize(
    "action", [path.stem for path in ROOT.glob("plugins/action/_*.py") if path.stem != "_host_module"]
)
def test_each_private_action_is_called_with_its_own_arguments(action):
    spec = importlib.import_module(f"{PLUGINS}.action.{action}").ActionModule.ARGUMENTS

    assert {name for call in calls(action) for name in call} == spec.keys()
    for name, value in (
        argument for call in calls(action) for argument in call.items() if "{{" not in str(argument[1])
    ):
        assert value in spec[name].get("choices", [value])


def cluster_steps():
    for path in ROOT.glob("plugins/module_utils/_[kcor]*/*.py"):
        importlib.import_module(f"{PLUGINS}.module_utils.{path.parent.name}.{path.stem}")
    return {
        name: step
        for name, step in steps._BY_NAME.items()
        if not inspect.isabstract(step) and not issubclass(step, Marker)
    }


def test_every_step_in_the_cluster_is_planned_somewhere():
    assert [name for name in cluster_steps() if len(re.findall(rf"\b{name}\b", SOURCE)) < 2] == []


def test_a_delegate_gets_every_step():
    script = f"import json, {PLUGINS}.modules._cluster_step as module; print(json.dumps(list(module.steps._BY_NAME)))"
    shipped = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / ".build/collections", capture_output=True, check=True
    )

    assert cluster_steps().keys() <= set(json.loads(shipped.stdout))
