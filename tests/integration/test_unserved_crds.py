"""A real API server that stopped between accepting a CRD's names and serving it."""

import base64
import json

from lab.client import get, playbook, put, sh

SCENARIO = "preinstalled"
HOST, NAME = "cpu-1", "nvidiadrivers.nvidia.com"
POST = """
import sys, urllib.request
print(urllib.request.urlopen("http://127.0.0.1:2379/v3/kv/" + sys.argv[1], sys.stdin.buffer.read()).read().decode())
"""


def etcd(verb, **fields):
    put(
        HOST, "/run/body", json.dumps({name: base64.b64encode(each.encode()).decode() for name, each in fields.items()})
    )
    return json.loads(sh(HOST, f"python3 -c '{POST}' {verb} < /run/body"))


def established(crd):
    (condition,) = [each for each in crd["status"]["conditions"] if each["type"] == "Established"]
    return condition


def test_a_crd_that_a_restart_left_unserved_is_served_and_keeps_no_mark():
    playbook("site").succeeded()
    sh(HOST, "systemctl kill --signal=KILL kube-apiserver; systemctl stop kube-apiserver")
    key = f"/registry/apiextensions.k8s.io/customresourcedefinitions/{NAME}"
    stored = base64.b64decode(etcd("range", key=key)["kvs"][0]["value"]).decode()
    # In any other spelling than the server's own, applying the same CRD would count as a change.
    etcd("put", key=key, value=stored.replace('"Established","status":"True"', '"Established","status":"False"'))
    sh(HOST, "systemctl start kube-apiserver; systemctl restart kube-api-ready")
    before = get("crd", NAME)
    assert established(before)["status"] == "False"

    playbook("site", gpu_operator_values={"gfd": {"enabled": False}}).succeeded()

    crd = get("crd", NAME)
    assert (established(crd)["status"], crd["metadata"]["annotations"]) == ("True", before["metadata"]["annotations"])
