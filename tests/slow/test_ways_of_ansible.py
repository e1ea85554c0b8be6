"""Strategies, callbacks, aliases and lost connections, on two hosts that are in no cluster."""

import json
import subprocess

import pytest
import yaml

from faults.kinds import cut_off, own_sockets
from lab import control, paths, scenario
from lab.client import playbook, sh, start_playbook
from lab.shell import wait_until

SCENARIO = "no-cluster"
READY = "host ready, no cluster"
# As ansible.posix.json does, it prints one document when the playbook ends.
JSON_CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "document"
    lines = []

    def v2_runner_on_ok(self, result):
        self.lines += result._result.get("lines", [])

    def v2_playbook_on_stats(self, stats):
        self._display.display(json.dumps({"lines": self.lines, "custom": stats.custom}))
"""


@pytest.fixture(scope="module", autouse=True)
def _converged(_lab):
    playbook("site", env={"ANSIBLE_STRATEGY": "free"}).succeeded()


@pytest.fixture
def spec_is_missing():
    sh("gpu-1", "rm /var/run/cdi/nvidia.yaml")
    yield
    sh("gpu-1", "nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml")


def test_a_role_says_why_it_needs_the_linear_strategy():
    play = {"hosts": "all", "strategy": "free", "gather_facts": False, "roles": ["gpuready.nvidia.nvidia_driver"]}
    (path := paths.STATE / "free.yml").write_text(yaml.safe_dump([play]))

    playbook(path).failed_with("run-unsupported", "strategy: linear")


def test_a_role_whose_condition_skips_the_plan_is_no_success():
    role = {"role": "gpuready.nvidia.nvidia_driver", "when": "inventory_hostname == 'gpu-2'"}
    (path := paths.STATE / "when.yml").write_text(
        yaml.safe_dump([{"hosts": "all", "gather_facts": False, "roles": [role]}])
    )

    playbook(path).failed_with("run-unsupported: no plan was made")


@pytest.mark.parametrize("task", ["Check the settings, and find the cluster", "Report on every host"])
def test_starting_at_a_later_task_says_why_not(task):
    playbook("site", f"--start-at-task={task}").failed_with("run-unsupported", "--start-at-task")


def test_a_callback_for_programs_has_the_output_to_itself():
    (folder := paths.STATE / "callbacks").mkdir()
    (folder / "document.py").write_text(JSON_CALLBACK)
    settings = (f"ANSIBLE_CALLBACK_PLUGINS={folder}", "ANSIBLE_STDOUT_CALLBACK=document")
    command = control.inside(*settings, "ansible-playbook", f"--inventory={paths.INVENTORY}", "gpuready.nvidia.site")

    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)

    document = json.loads(ran.stdout)
    assert document["custom"]["_run"]["gpuready_last_report"]["succeeded"]
    assert READY in ran.stderr
    assert any(READY in line for line in document["lines"])


@pytest.mark.usefixtures("spec_is_missing")
def test_one_machine_under_two_names_is_changed_once_even_with_a_space_in_one():
    inventory = yaml.safe_load(paths.INVENTORY.read_text())
    hosts = inventory["all"]["hosts"]
    inventory["all"]["hosts"] = {"gpu one": hosts["gpu-1"], "same": hosts["gpu-1"]}
    (path := paths.STATE / "twice.yml").write_text(yaml.safe_dump(inventory, sort_keys=False))

    ran = playbook("site", f"--inventory={path}").succeeded()

    assert ("changed: [gpu one]" in ran.output, ran.changed["same"], ran.results["same"]) == (True, 0, READY)
    assert ran.output.count("host-duplicate (same)") == 1
    assert sh("gpu-1", "ls /var/lib/gpuready").split().count("rollout.lock") == 0


@pytest.mark.usefixtures("spec_is_missing")
@pytest.mark.parametrize("pipelining", [True, False])
def test_a_run_that_loses_a_whole_batch_still_has_its_table(pipelining):
    host = scenario.load(SCENARIO).hosts[0]
    running = start_playbook("site", "--limit=gpu-1", env=own_sockets(host), ansible_pipelining=pipelining)
    running.until_task("write the CDI spec" if pipelining else "Verify the host")
    if not pipelining:
        wait_until(lambda: sh("gpu-1", "ls /home/ops/.ansible/tmp"), "the module's folder")

    with cut_off(host):
        ran = running.result()

    assert ran.failed_with("Not ready: gpu-1 (host-unreachable)").results == {"gpu-1": "failed: host-unreachable"}
