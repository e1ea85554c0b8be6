"""Hosts with their own driver under K3s, RKE2, MicroK8s and k0s, with no variable set."""

from types import SimpleNamespace

import pytest

from lab.client import cluster_module, get, host_state, module, playbook, pod_ids, sh
from lab.distributions import SNAP_DATA
from lab.story import Story

SCENARIO = "distributions"
UNITS = {"k3s": "k3s", "rke2": "rke2-agent", "microk8s": "snap.microk8s.daemon-containerd", "k0s": "k0scontroller"}
DOCKERS = (
    "cat /etc/containerd/config.toml /etc/docker/daemon.json; systemctl show --property=InvocationID docker containerd"
)
story = Story()


def bystanders():
    return sh("rke2", DOCKERS), sh("k0s", "systemctl show -p InvocationID k0scontroller")


@pytest.fixture(scope="module", autouse=True)
def first(_lab):
    before = bystanders()
    return SimpleNamespace(before=before, ran=playbook("site").succeeded(), after=bystanders())


def test_every_node_is_proven(first):
    assert first.ran.results == dict.fromkeys(UNITS, "proven")
    assert {node["name"]: node["distribution"] for node in cluster_module("cluster_info")["nodes"]} == {
        name: name for name in UNITS
    }


def test_neither_docker_nor_k0s_is_restarted(first):
    assert first.after == first.before


def test_the_worker_goes_first_and_the_servers_one_at_a_time(first):
    plays = first.ran.output.split("PLAY [Change one host")[1:]

    assert [[name for name in UNITS if f"changed: [{name}]" in play.partition("PLAY [")[0]] for play in plays] == [
        ["rke2"],
        ["k3s"],
        ["microk8s"],
        ["k0s"],
    ]


def test_k3s_on_containerd_1_turns_cdi_off_for_the_cluster(first):
    assert "cdi.enabled: (the chart's) -> false" in first.ran.output
    assert "runtime-class-needed" in first.ran.output


@story.step
def each_is_configured_as_its_owner_expects():
    template = sh("microk8s", f"cat {SNAP_DATA}/args/containerd-template.toml")

    assert sh("k3s", "ls /var/lib/rancher/k3s/agent/etc/containerd") == "config.toml\n"
    assert "gpuready" not in sh("rke2", "cat /srv/rke2/agent/etc/containerd/*")
    assert 'runtimes.nvidia]\n  runtime_type = "${RUNTIME_TYPE}"' in template
    assert (
        sh("k0s", "ls -A /etc/k0s/containerd.d; head -1 /etc/k0s/containerd.toml")
        == "nvidia.toml\n# k0s_managed=true\n"
    )


@story.step
def a_second_run_changes_nothing():
    before = {host: host_state(host) for host in UNITS}

    assert set(playbook("site").succeeded().changed.values()) == {0}
    assert {host: host_state(host) for host in UNITS} == before


@story.step
def each_admin_kubeconfig_works_from_the_controller():
    for server in ("microk8s", "k0s"):
        ran = playbook("plan", "--limit=rke2", gpuready_control_plane=server).succeeded()

        assert ran.steps == ["nothing to change"] * 2


@story.step
def the_handler_outlasts_a_restart_and_so_do_the_pods():
    before = pod_ids()
    for host, unit in UNITS.items():
        sh(host, f"systemctl restart {unit}")

    assert not cluster_module("operator_wait", timeout=120)["failed"]
    tested = cluster_module("gpu_pod_test")

    assert {node["name"]: node["result"] for node in tested["nodes"]} == dict.fromkeys(UNITS, "proven"), tested
    assert pod_ids() == before


@story.step
def absent_takes_the_handler_away_again():
    for host in ("microk8s", "k0s"):
        result = module(host, "containerd_runtime", "--become", state="absent")

        assert result["restarted"], result
        assert "nvidia" not in module(host, "host_info", "--become")["runtime"]["loaded"]["handlers"]
        assert sh(host, f"grep -rl gpuready /etc/k0s {SNAP_DATA}/args || true") == ""
        assert get("node", host)["status"]["conditions"][-1]["status"] == "True"


def test_the_handler_stays_until_it_is_taken_away(subtests):
    story.run(subtests)
