"""A few of the runs of `make test-faults`, and the restart of the API server that the operator itself may cause."""

import time

from faults import campaign
from lab import control
from lab.client import sh, start_playbook


def test_an_interrupted_run_breaks_nothing_and_the_next_converges():
    outcomes = campaign.run([3, 7, 12, 16])

    assert len({each.fault for each in outcomes}) == 4
    assert [outcome for outcome in outcomes.values() if outcome.startswith("BROKEN")] == []


def test_the_api_is_away_between_two_rounds():
    with control.booted("one-node"):
        running = start_playbook("site").until_task("Read the cluster, and plan the rest")
        sh("gpu-1", "systemctl stop kube-apiserver")
        time.sleep(8)
        sh("gpu-1", "systemctl start kube-apiserver")

        assert running.result().succeeded().results == {"gpu-1": "proven"}
