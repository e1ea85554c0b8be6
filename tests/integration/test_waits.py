"""The waits, on a real API server and DaemonSet controller, in the states that fool the stock ones."""

import itertools
import re
import subprocess
import time

import pytest
import yaml

from lab import control, paths
from lab.client import apply, cluster_module, codes, kubectl, put, sh
from lab.delegate import lend_cluster_tools
from lab.shell import wait_until

SCENARIO = "preinstalled"


def daemonset(name, strategy="RollingUpdate", container=None, **pod):
    containers = [{"name": "main", "image": "lab.invalid/pause:1", **(container or {})}]
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "updateStrategy": {"type": strategy},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **pod}},
    }
    apply(
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": name, "labels": {"app": name}},
            "spec": spec,
        }
    )


def wait(**options):
    return cluster_module("daemonset_wait", **{"namespace": "default", "timeout": 1, **options})


def test_one_that_doesnt_exist():
    assert codes(wait(name="nothing")) == ["daemonset-missing"]


def test_one_that_wants_no_pod():
    daemonset("empty", nodeSelector={"no": "node"})

    assert codes(wait(name="empty")) == ["daemonset-empty"]
    assert not wait(name="empty", allow_empty=True)["failed"]


def test_a_taint_is_named_long_before_the_time_is_up():
    kubectl("taint", "node", "gpu-1", "team=vision:NoSchedule")
    daemonset("tainted")

    waited = wait(name="tainted", nodes=["gpu-1"], timeout=100_000)

    kubectl("taint", "node", "gpu-1", "team-")
    assert (codes(waited), waited["findings"][0]["evidence"]) == (["taint-not-tolerated"], ["team=vision:NoSchedule"])


def test_ready_pods_of_an_old_revision():
    daemonset("stale", "OnDelete")
    assert [node["name"] for node in wait(label_selectors=["app=stale"], timeout=60)["nodes"] if node["ready"]] == [
        "cpu-1",
        "gpu-1",
    ]

    daemonset("stale", "OnDelete", {"env": [{"name": "NEW", "value": "1"}]})

    (found,) = wait(name="stale")["findings"]
    assert (found["code"], found["subject"]) == ("pod-outdated", "cpu-1, gpu-1")


def test_an_unknown_crash_is_reported_with_its_log():
    daemonset(
        "crash",
        container={
            "command": ["sh", "-c", "echo the cause; exit 3"],
            "readinessProbe": {"exec": {"command": ["false"]}},
        },
    )
    wait_until(lambda: kubectl("get", "pods", "--selector=app=crash").count("CrashLoopBackOff") == 2, "the crashes")

    result = wait(name="crash")

    assert codes(result) == ["pod-not-ready"]
    assert "the cause" in result["findings"][0]["evidence"]


@pytest.mark.parametrize("module", ["operator_wait", "cluster_info"])
def test_a_cluster_without_an_operator_is_not_ready(module):
    result = cluster_module(module, **({"timeout": 0} if module == "operator_wait" else {}))

    assert (result["ready"], codes(result)) == (False, ["operator-absent"])


def test_a_missing_image_is_hopeless():
    daemonset("typo", container={"image": "lab.invalid/none:1", "imagePullPolicy": "Never"})

    assert codes(wait(name="typo", timeout=100_000)) == ["image-not-found"]


def metric(verb):
    """How many of these requests for a namespace's DaemonSets the API server has finished."""
    pattern = rf'(?m)^apiserver_request_total\{{.*resource="daemonsets",scope="namespace".*verb="{verb}".*\}} (\d+)'
    return sum(map(int, re.findall(pattern, kubectl("get", "--raw=/metrics"))))


def test_a_wait_shows_progress_through_a_delegate_and_rides_out_a_restart_of_the_api():
    def api_is_back():
        return (
            sh("cpu-1", "/opt/kubernetes/bin/kubectl --kubeconfig=/etc/kubernetes/admin.conf get --raw=/readyz || true")
            == "ok"
        )

    lend_cluster_tools("gpu-1")
    put("gpu-1", "/tmp/kubeconfig", paths.KUBECONFIG.read_text())
    task = {
        "gpuready.nvidia.daemonset_wait": {"namespace": "default", "label_selectors": ["app=late"], "timeout": 120},
        "delegate_to": "gpu-1",
        "environment": {"K8S_AUTH_KUBECONFIG": "/tmp/kubeconfig"},
    }
    (paths.STATE / "wait.yml").write_text(yaml.safe_dump([{"hosts": "cpu-1", "gather_facts": False, "tasks": [task]}]))
    command, lists = control.inside("ansible-playbook", "-i", paths.INVENTORY, paths.STATE / "wait.yml"), metric("LIST")

    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as waiting:
        assert any("default/app=late: daemonset-missing" in line for line in waiting.stdout)
        time.sleep(2)
        assert metric("LIST") == lists + 1
        sh("cpu-1", "systemctl stop kube-apiserver")
        shown = list(itertools.takewhile(lambda line: "The API doesn't answer" not in line, waiting.stdout))
        sh("cpu-1", "systemctl start kube-apiserver")
        assert "PLAY RECAP" not in "".join(shown), "".join(shown)
        wait_until(api_is_back, "the API")
        daemonset("late")
        rest = waiting.stdout.read()

    assert waiting.returncode == 0, rest
    assert "late on gpu-1: ready" in rest
    assert sh("gpu-1", "ls /tmp | grep -e gpuready-wait -e ansible_ || true") == ""
