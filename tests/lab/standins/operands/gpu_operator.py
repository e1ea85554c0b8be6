"""Stand-in for the GPU Operator: labels GPU nodes, and keeps a ClusterPolicy's objects in place."""

import os
import time

import api
import manifests
from idle import stay_healthy

NAMESPACE = os.environ["OPERATOR_NAMESPACE"]
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
DAEMONSETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"

applied = {}


def keep(folder, wanted, policy):
    """Make the objects that `policy` owns in `folder` be `wanted`. Returns them as they were found."""
    owner = {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "controller": True}
    owner |= {key: policy["metadata"][key] for key in ("name", "uid")}
    owned = [item for item in api.get(folder)["items"] if owner in item["metadata"].get("ownerReferences", [])]
    unwanted = {item["metadata"]["name"] for item in owned}
    for body in wanted:
        name = body["metadata"]["name"]
        body["metadata"]["ownerReferences"] = [owner]
        if name not in unwanted or applied.get(name) != body:
            api.apply(folder, body)
            applied[name] = body
        unwanted.discard(name)
    for name in unwanted:
        api.delete(f"{folder}/{name}")
    return owned


def report(policy, state, reason):
    ready = state == "ready"
    conditions = [
        {"type": "Ready", "status": str(ready), "reason": reason if ready else "Error"},
        {"type": "Error", "status": str(not ready), "reason": "Ready" if ready else reason},
    ]
    for condition in conditions:
        condition |= {"message": "", "lastTransitionTime": policy["metadata"]["creationTimestamp"]}
    status = {"state": state, "namespace": NAMESPACE, "conditions": conditions}
    if status != policy.get("status"):
        api.patch(f"{POLICIES}/{policy['metadata']['name']}/status", {"status": status})


def reconcile(policy):
    nodes = api.get("/api/v1/nodes")["items"]
    for node in nodes:
        if labels := manifests.node_labels(node["metadata"]["labels"]):
            api.patch(f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": {"labels": labels}})
            node["metadata"]["labels"] |= labels
    keep(RUNTIME_CLASSES, manifests.runtime_classes(policy["spec"]), policy)
    has_gpus = any("nvidia.com/gpu.present" in node["metadata"]["labels"] for node in nodes)
    existing = keep(DAEMONSETS, manifests.daemonsets(policy["spec"]) if has_gpus else [], policy)
    report(policy, *manifests.status(nodes, existing))


stay_healthy()
while True:
    try:
        for cluster_policy in api.get(POLICIES)["items"][:1]:
            reconcile(cluster_policy)
    except OSError as error:
        print(f"Reconciler error: {error}")
    time.sleep(0.5)
