"""Credentials that may not read what a plan can do without. The real client talks to a small server on loopback."""

import json
from urllib.parse import urlsplit

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import pod_health, snapshot
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator import isolation, node_features, olm

from support.api_servers import Handler, api_of, serving


def allowing(readable):
    """Like the API server, it refuses before it looks whether a kind exists."""

    class Narrow(Handler):
        def do_GET(self):
            if (found := readable.get(urlsplit(self.path).path)) is not None:
                self.answer(200, found)
            else:
                self.answer(403, {"kind": "Status", "reason": "Forbidden", "message": f"{self.path} is forbidden"})

    return serving(Narrow)


def test_a_waiting_nodes_gpus_are_left_to_its_labels():
    with allowing({}) as server:
        assert node_features.gpu_device_ids(api_of(server), ["gpu-1"]) == {}


def test_pods_that_may_not_be_listed_are_unknown():
    with allowing({}) as server:
        assert isolation.read(api_of(server), ["operator"], {"spec": {}}, "gpus") is None


def test_a_refused_exec_gives_the_servers_reason_and_no_header():
    refusal = {"kind": "Status", "message": 'User "ci" cannot get resource "pods/exec"'}

    class NoExec(Handler):
        def do_GET(self):
            status, body = (403, refusal) if "/exec" in self.path else (200, {})
            self.answer(status, body, **{"Content-Length": len(json.dumps(body))})

    with serving(NoExec) as server:
        health = pod_health.read(api_of(server), {"gpu-1": ["gpus", "driver", "main"]}, seconds=30)

    assert health["gpu-1"]["problem"] == f"exec in gpus/driver: {refusal['message']}"


def test_a_subscription_is_read_without_its_install_plan_and_the_crd():
    example = '[{"kind": "ClusterPolicy", "spec": {"driver": {"enabled": true}}}]'
    csv = {"metadata": {"name": "v1", "annotations": {"alm-examples": example}}}
    subscription = {
        "metadata": {"name": "gpus", "namespace": "gpus"},
        "spec": {"source": "certified-operators", "sourceNamespace": "openshift-marketplace"},
        "status": {"installedCSV": "v1", "installPlanRef": {"name": "install-1"}},
    }

    with allowing({"/apis/operators.coreos.com/v1alpha1/namespaces/gpus/clusterserviceversions/v1": csv}) as server:
        found = olm._subscription(api_of(server), subscription)

    assert (found["pending"], found["examples"]["ClusterPolicy"]["spec"]) == ([], {"driver": {"enabled": True}})


@pytest.mark.parametrize(
    ("served", "unread"), [(["nvidiadrivers"], []), (["nvidiadrivers", "gpuclusters"], ["gpu_clusters"])]
)
def test_gpuclusters_must_be_readable_only_where_there_can_be_one(served, unread):
    lists = ("/api/v1/nodes", "/apis/nvidia.com/v1/clusterpolicies", "/apis/nvidia.com/v1alpha1/nvidiadrivers")
    readable = {path: {"metadata": {}, "items": []} for path in lists}
    readable["/apis/apps/v1/daemonsets"] = readable["/api/v1/nodes"]
    readable["/apis/nvidia.com/v1alpha1"] = {"resources": [{"name": name} for name in served]}

    with allowing(readable) as server:
        assert list(snapshot.read(api_of(server), None).unread) == unread
