"""Runs that meet, and runs that are killed in the cluster. `make test-faults` has more of both, at random moments."""

import json
import os
import sys

from lab import control, paths
from lab.client import Running, get, helm, kubectl, playbook, start_playbook
from lab.rollouts import NEW, OLD
from lab.shell import run, wait_until, write
from lab.story import Story

SCENARIO = "pair"
PASSWORD = "hunter2-of-the-values"
VALUES = {"gpu_operator_values": {"gfd": {"env": [{"name": "TOKEN", "value": PASSWORD}]}}}
# Holds Helm between its record of the revision and its end.
SLOW_WEBHOOK = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "slow"},
    "webhooks": [
        {
            "name": "slow.lab.invalid",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "timeoutSeconds": 20,
            "clientConfig": {"url": "https://10.213.0.1:8099/"},
            "rules": [
                {
                    "apiGroups": ["nvidia.com"],
                    "apiVersions": ["*"],
                    "operations": ["CREATE"],
                    "resources": ["clusterpolicies"],
                }
            ],
        }
    ],
}
HELM_PID, STOPPED = paths.STATE / "helm.pid", paths.STATE / "helm.stopped"
# The API server waits for it only 10 seconds, so it stops Helm itself.
SILENT_SERVER = f"""
import os, pathlib, signal, socket, time
connection = socket.create_server(("10.213.0.1", 8099)).accept()
os.kill(int(pathlib.Path("{HELM_PID}").read_text()), signal.SIGSTOP)
pathlib.Path("{STOPPED}").touch()
time.sleep(600)
"""
story = Story()


def helm_that_tells_its_pid():
    """For ending it as a loss of power would, with no chance to close its revision."""
    write(paths.STATE / "bin/helm", f'#!/bin/sh\necho $$ > {HELM_PID}\nexec {paths.BUILD}/helm3/bin/helm "$@"\n', 0o755)
    return {"PATH": f"{paths.STATE}/bin:{os.environ['PATH']}"}


def release_states():
    secrets = get("secrets", "--all-namespaces", "--selector=owner=helm")["items"]
    return [secret["metadata"]["labels"]["status"] for secret in secrets]


def files_with_secrets():
    search = (
        f"grep -rlE '{PASSWORD}|client-key-data|PRIVATE KEY' {paths.SCRATCH}/tmp {paths.SCRATCH}/home/.ansible || true"
    )
    return run(*control.inside("sh", "-c", search)).split()


@story.step
def a_run_that_is_killed_during_helm_leaves_no_secret_and_is_finished_by_the_next():
    STOPPED.unlink(missing_ok=True)
    server = Running(sys.executable, "-c", SILENT_SERVER)
    kubectl("create", "--filename=-", input=json.dumps(SLOW_WEBHOOK))
    running = start_playbook("site", env=helm_that_tells_its_pid(), **OLD, **VALUES).until_task("Run Helm")
    wait_until(lambda: release_states() == ["pending-install"] and STOPPED.exists(), "Helm to be stopped")
    assert files_with_secrets()

    running.kill()
    run(*control.inside("sh", "-c", f"kill -KILL $(cat {HELM_PID}) || true"))
    server.kill()
    kubectl("delete", "validatingwebhookconfiguration", "slow")
    wait_until(lambda: not files_with_secrets(), "the secrets to go")
    ran = playbook("site", **OLD, **VALUES).succeeded()

    assert "mark Helm's interrupted revision 1 as failed" in ran.steps
    assert (ran.results["gpu-1"], release_states()[-1]) == ("proven", "deployed")
    assert "gpuready-rollout" not in kubectl("get", "leases", "--namespace=kube-system")


@story.step
def site_and_uninstall_are_refused_during_an_upgrade():
    upgrade = start_playbook("upgrade", **NEW, **VALUES).until_task("Download the new packages")
    others = [start_playbook(name, gpu_operator_test="always", **VALUES) for name in ("site", "uninstall")]
    refused = [other.result() for other in others]

    assert upgrade.result().succeeded().results["gpu-1"] == "upgraded"
    # A run that examines the host after the upgrade has marked it names both reasons.
    refusals = ("refused: upgrade-in-progress", "refused: upgrade-interrupted, upgrade-in-progress")
    for ran in refused:
        assert ran.failed_with().results["gpu-1"] in refusals
        assert set(ran.changed.values()) == {0}


@story.step
def a_node_that_has_lost_its_operator_in_mid_upgrade_gets_out():
    start_playbook("upgrade", **OLD, **VALUES).until_task("Load the driver").kill()
    helm("uninstall", "gpu-operator")

    playbook("plan", **OLD, **VALUES).failed_with("run gpuready.nvidia.upgrade")
    finished = playbook("upgrade", **OLD, **VALUES).failed_with("operator-absent", "Run gpuready.nvidia.site")

    assert finished.results["gpu-1"] == "upgraded, not tested"
    assert "unschedulable" not in get("node", "gpu-1")["spec"]
    assert playbook("site", **OLD, **VALUES).succeeded().results["gpu-1"] == "proven"


@story.step
def site_is_refused_during_an_uninstall():
    uninstall = start_playbook("uninstall").until_task("Take NVIDIA's pods off")

    playbook("site", gpu_operator_test="always", **OLD, **VALUES).failed_with("run-in-progress", "uninstall begun on")

    assert uninstall.result().succeeded().results["gpu-1"] == "removed"


def test_one_run_at_a_time_and_always_a_way_out(subtests):
    story.run(subtests)
