"""A few of the runs of `make test-faults`, and the restart of the API server that the operator itself may cause."""

import time

from faults import campaign, kinds
from faults.trial import Trial
from lab import control, scenario
from lab.client import sh, start_playbook


def test_an_interrupted_run_breaks_nothing_and_the_next_converges():
    outcomes = campaign.run([3, 7, 12, 16])

    assert len({each.fault for each in outcomes}) == 4
    assert [outcome for outcome in outcomes.values() if outcome.startswith("BROKEN")] == []


def test_a_kill_between_the_toolkits_packages_and_its_settings_ends_as_an_undisturbed_run():
    control_plane, node = scenario.load("preinstalled").hosts
    with control.booted("preinstalled"):
        reference = Trial(node, control_plane.name).undisturbed()
    with control.booted("preinstalled"):
        trial = Trial(node, control_plane.name, at_task="Merge the settings into its config")

        assert trial.run(kinds.controller_killed, reference) == "killed"


def test_the_api_is_away_between_two_rounds():
    with control.booted("one-node"):
        running = start_playbook("site").until_task("Read the cluster, and plan the rest")
        sh("gpu-1", "systemctl stop kube-apiserver")
        time.sleep(8)
        sh("gpu-1", "systemctl start kube-apiserver")

        assert running.result().succeeded().results == {"gpu-1": "proven"}
