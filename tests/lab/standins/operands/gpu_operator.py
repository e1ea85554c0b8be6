"""Stand-in for the GPU Operator: labels GPU nodes, and keeps a ClusterPolicy's objects in place."""

import os
import time

import api
import manifests
from idle import stay_healthy

NAMESPACE = os.environ["OPERATOR_NAMESPACE"]
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
DAEMONSETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"
DRIVERS = "/apis/nvidia.com/v1alpha1/nvidiadrivers"
OS_LABELS = [f"feature.node.kubernetes.io/system-os_release.{name}" for name in ("ID", "VERSION_ID")]
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"

applied = {}


def keep(folder, wanted, policy):
    """Make the objects that `policy` owns in `folder` be `wanted`. Returns them as they were found."""
    owner = {"apiVersion": policy["apiVersion"], "kind": policy["kind"], "controller": True}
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


def reconcile_driver(driver, policy, nodes):
    """Pools are made without the deploy label that their DaemonSets select, and one that selects no node is deleted."""
    selector = {"nvidia.com/gpu.present": "true", **driver["spec"].get("nodeSelector", {})}
    labels = [node["metadata"]["labels"] for node in nodes if selector.items() <= node["metadata"]["labels"].items()]
    pools = {"".join(each[name] for name in OS_LABELS): {name: each[name] for name in OS_LABELS} for each in labels}
    wanted = [
        manifests.driver_daemonset(
            policy["spec"], f"nvidia-gpu-driver-{name}-{driver['metadata']['uid'][:8]}", {**selector, **pool}
        )
        for name, pool in pools.items()
    ]
    for each in keep(DAEMONSETS, wanted, driver):
        if not any(each["spec"]["template"]["spec"]["nodeSelector"].items() <= own.items() for own in labels):
            print("Deleting inactive driver DaemonSet")
            api.delete(f"{DAEMONSETS}/{each['metadata']['name']}")


def reconcile(policy):
    nodes = api.get("/api/v1/nodes")["items"]
    for node in nodes:
        if labels := manifests.node_labels(node["metadata"]["labels"]):
            api.patch(f"/api/v1/nodes/{node['metadata']['name']}", {"metadata": {"labels": labels}})
            node["metadata"]["labels"] |= labels
    keep(RUNTIME_CLASSES, manifests.runtime_classes(policy["spec"]), policy)
    has_gpus = any("nvidia.com/gpu.present" in node["metadata"]["labels"] for node in nodes)
    existing = keep(DAEMONSETS, manifests.daemonsets(policy["spec"]) if has_gpus else [], policy)
    for driver in api.get(DRIVERS)["items"] if policy["spec"]["driver"].get("useNvidiaDriverCRD") else []:
        reconcile_driver(driver, policy, nodes)
    report(policy, *manifests.status(nodes, existing))


stay_healthy()
while True:
    try:
        for cluster_policy in api.get(POLICIES)["items"][:1]:
            reconcile(cluster_policy)
    except OSError as error:
        print(f"Reconciler error: {error}")
    time.sleep(0.5)
