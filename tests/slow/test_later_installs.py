"""Changes of a working operator's values: one that Helm fails, one after a crash of the API server, two that disrupt."""

import base64
import json

from lab.client import get, helm, playbook, put, sh, with_helm
from lab.story import Story

SCENARIO = "preinstalled"
HOST, NAME = "cpu-1", "nvidiadrivers.nvidia.com"
PASSWORD = "hunter2-of-the-proxy"
VALUES = {"gfd": {"env": [{"name": "HTTPS_PROXY", "value": f"http://me:{PASSWORD}@proxy.invalid"}]}}
POST = """
import sys, urllib.request
print(urllib.request.urlopen("http://127.0.0.1:2379/v3/kv/" + sys.argv[1], sys.stdin.buffer.read()).read().decode())
"""
story = Story()


def site(**variables):
    return playbook("site", **{"gpu_operator_values": VALUES, **variables})


def etcd(verb, **fields):
    put(
        HOST, "/run/body", json.dumps({name: base64.b64encode(each.encode()).decode() for name, each in fields.items()})
    )
    return json.loads(sh(HOST, f"python3 -c '{POST}' {verb} < /run/body"))


def established(crd):
    (condition,) = [each for each in crd["status"]["conditions"] if each["type"] == "Established"]
    return condition


@story.step
def a_failed_helm_is_named_without_its_values_and_leaves_none_to_the_next_run():
    refused = {"operator": {"tolerations": [{"key": "team", "value": PASSWORD, "tolerationSeconds": "soon"}]}}

    ran = playbook("site", env=with_helm(3), gpu_operator_values={**VALUES, **refused})

    ran.failed_with("Not ready: gpu-1 (helm-failed).", "tolerationSeconds")
    assert PASSWORD in helm("history", "gpu-operator", "--output=json")
    assert PASSWORD not in ran.output
    assert site().succeeded().results["gpu-1"] == "proven"


@story.step
def a_crd_that_a_restart_left_unserved_is_served_and_keeps_no_mark():
    """The server stopped between accepting the CRD's names and serving it."""
    sh(HOST, "systemctl kill --signal=KILL kube-apiserver; systemctl stop kube-apiserver")
    key = f"/registry/apiextensions.k8s.io/customresourcedefinitions/{NAME}"
    stored = base64.b64decode(etcd("range", key=key)["kvs"][0]["value"]).decode()
    # In any other spelling than the server's own, applying the same CRD would count as a change.
    etcd("put", key=key, value=stored.replace('"Established","status":"True"', '"Established","status":"False"'))
    sh(HOST, "systemctl start kube-apiserver; systemctl restart kube-api-ready")
    before = get("crd", NAME)
    assert established(before)["status"] == "False"

    site(gpu_operator_values={"gfd": {"enabled": False}}).succeeded()

    crd = get("crd", NAME)
    assert (established(crd)["status"], crd["metadata"]["annotations"]) == ("True", before["metadata"]["annotations"])


@story.step
def without_cdi_in_the_cluster_the_test_pod_uses_the_runtime_class():
    without_cdi = {"gpu_operator_values": {"cdi": {"enabled": False}}}
    site(**without_cdi).failed_with("driver-in-use", "gpuready_allow_disruption")

    ran = site(**without_cdi, gpuready_allow_disruption=True).succeeded()

    assert ran.results["gpu-1"] == "proven"
    values = json.loads(helm("get", "values", "gpu-operator", "--output=json"))
    assert (values["cdi"], "gfd" in values) == ({"enabled": False}, False)


@story.step
def mps_is_verified_by_its_count():
    ran = site(gpu_operator_mps_clients=3, gpu_operator_rename_shared=True, gpuready_allow_disruption=True).succeeded()

    assert (ran.table["gpu-1"]["OFFERS"], ran.results["gpu-1"]) == ("6 nvidia.com/gpu.shared (2 MPS)", "proven")


def test_a_working_operators_values_are_changed(subtests):
    site().succeeded()
    story.run(subtests)
