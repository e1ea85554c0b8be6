"""The waits, on a real API server and DaemonSet controller, in the states that fool the stock ones."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.client import apply, cluster_module, codes, kubectl, sh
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


def test_a_wait_rides_out_a_restart_of_the_api():
    def is_being_listed():
        return 'resource="daemonsets",scope="namespace",subresource="",verb="LIST"' in kubectl("get", "--raw=/metrics")

    def api_is_back():
        return (
            sh("cpu-1", "/opt/kubernetes/bin/kubectl --kubeconfig=/etc/kubernetes/admin.conf get --raw=/readyz || true")
            == "ok"
        )

    def restart_api():
        sh("cpu-1", "systemctl kill --signal=KILL kube-apiserver")
        wait_until(api_is_back, "the API")

    restart_api()  # which clears its metrics
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(wait, name="late", timeout=120)
        wait_until(is_being_listed, "the wait to begin")
        restart_api()
        daemonset("late")

        assert not waiting.result()["failed"]
