"""Which pods a rollout may cost their place. The lab has the real API server's budgets."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import gpu_pod, workloads
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure

from support.api_servers import Handler, api_of, serving


class Server(Handler):
    def do_GET(self):
        self.answer(200, {"metadata": {}, "items": list(self.server.pods.values())})

    def do_POST(self):
        eviction = self.body()
        name = eviction["metadata"]["name"]
        if name == "guarded":
            self.answer(429, {"message": "Cannot evict pod as it would violate the pod's disruption budget."})
            return
        if not eviction["deleteOptions"].get("dryRun"):
            del self.server.pods[name]
        self.answer(201, {})


def pod(name, **metadata):
    return {"metadata": {"name": name, "namespace": "ml", "uid": name, **metadata}}


REPLICA, GUARDED = (pod(name, ownerReferences=[{"kind": "ReplicaSet"}]) for name in ("replica", "guarded"))
NOTEBOOK, OUR_TEST = pod("notebook"), pod("test", labels={gpu_pod.APP_LABEL: gpu_pod.APP})
ON_DISK, IN_MEMORY = (
    {**pod("job", ownerReferences=[{"kind": "Job"}]), "spec": {"volumes": [{"secret": {}}, {"emptyDir": scratch}]}}
    for scratch in ({}, {"medium": "Memory"})
)


@pytest.mark.parametrize(
    ("other", "may_disrupt", "refusal"),
    [
        (NOTEBOOK, False, "driver-in-use"),
        (NOTEBOOK, True, None),
        (OUR_TEST, False, None),
        (GUARDED, True, "eviction-blocked"),
        (ON_DISK, False, "driver-in-use"),
        (ON_DISK, True, None),
        (IN_MEMORY, False, None),
    ],
    ids=[
        "a pod that nothing would replace",
        "the same with consent",
        "a killed run's test pod",
        "a budget",
        "an emptyDir on disk",
        "that with consent",
        "an emptyDir in memory",
    ],
)
def test_all_pods_are_evicted_or_none(other, may_disrupt, refusal):
    found = []
    with serving(Server) as server:
        server.pods = {each["metadata"]["name"]: each for each in (REPLICA, other)}
        try:
            workloads.evict(api_of(server), "gpu-1", lambda _: True, 0 if refusal else 30, may_disrupt=may_disrupt)
        except Failure as failure:
            found = [(each["code"], workloads.title(other) in each["evidence"][0]) for each in failure.findings]

    assert (found, len(server.pods)) == (([(refusal, True)], 2) if refusal else ([], 0))


@pytest.mark.parametrize(
    ("resource", "is_gpu"),
    [
        ("nvidia.com/gpu.shared", True),
        ("nvidia.com/NVIDIA_A10-12Q", True),
        ("nvidia.com/GA102GL_A10", True),
        ("nvidia.com/pgpu", True),
        ("nvidia.com/hostdev", False),
    ],
)
def test_a_virtual_machines_gpu_counts_and_a_network_card_doesnt(resource, is_gpu):
    spec = {"nodeName": "gpu-1", "containers": [{"resources": {"limits": {resource: "1"}}}], **ON_DISK["spec"]}
    with serving(Server) as server:
        server.pods = {"vm": {**pod("vm"), "spec": spec}}
        found = workloads.by_node(api_of(server))

    assert found == ({"gpu-1": [{"name": "ml/vm", "has_controller": False, "has_local_data": True}]} if is_gpu else {})
