"""Stand-in for the GPU Operator: labels GPU nodes, and keeps a ClusterPolicy's or a GPUCluster's objects in place."""

import os
import time

import api
import dra_manifests
import manifests
import upgrades
from idle import stay_healthy

NAMESPACE = os.environ["OPERATOR_NAMESPACE"]
POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
GPU_CLUSTERS = "/apis/nvidia.com/v1alpha1/gpuclusters"
DAEMONSETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"
DRIVERS = "/apis/nvidia.com/v1alpha1/nvidiadrivers"
OWNER = "nvidia.com/gpu-operator.driver.owner"
RUNTIME_CLASSES = "/apis/node.k8s.io/v1/runtimeclasses"

applied = {}


def keep(folder, wanted, policy, orphans=()):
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
        api.delete(f"{folder}/{name}", "Orphan" if name in orphans else "Background")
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
        folder = POLICIES if policy["kind"] == "ClusterPolicy" else GPU_CLUSTERS
        api.patch(f"{folder}/{policy['metadata']['name']}/status", {"status": status})


def relabel(node, labels):
    own = node["metadata"]["labels"]
    if labels := {name: value for name, value in labels.items() if own.get(name) != value}:
        api.label(node["metadata"]["name"], labels)
        node["metadata"]["labels"] = {name: value for name, value in {**own, **labels}.items() if value is not None}


def assign_owners(drivers, nodes):
    """Returns False, having changed nothing, if two select one node."""
    owners = []
    for node in nodes:
        matching = [
            each
            for each in drivers
            if each["spec"].get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
        ]
        owners.append([each for each in matching if not each["spec"].get("default")] or matching)
    if any(len(each) > 1 for each in owners):
        return False
    for node, found in zip(nodes, owners, strict=True):
        relabel(node, {OWNER: found[0]["metadata"]["name"] if found else None})
    return True


def reconcile_driver(driver, policy, nodes):
    """Pools are made without the deploy label that their DaemonSets select, and one that selects no node is deleted."""
    selector = {OWNER: driver["metadata"]["name"], **driver["spec"].get("nodeSelector", {})}
    labels = [node["metadata"]["labels"] for node in nodes if selector.items() <= node["metadata"]["labels"].items()]
    pools = {manifests.os_tag(each): {name: each[name] for name in manifests.OS_LABELS} for each in labels}
    wanted = [
        manifests.driver_daemonset(
            policy["spec"],
            driver["spec"],
            f"nvidia-gpu-driver-{name}-{driver['metadata']['uid'][:8]}",
            {**selector, **pool},
            name,
        )
        for name, pool in pools.items()
    ]
    for each in keep(DAEMONSETS, wanted, driver):
        if not any(each["spec"]["template"]["spec"]["nodeSelector"].items() <= own.items() for own in labels):
            print("Deleting inactive driver DaemonSet")
            api.delete(f"{DAEMONSETS}/{each['metadata']['name']}")


def reconcile(policy):
    spec, nodes = policy["spec"], api.get("/api/v1/nodes")["items"]
    for node in nodes:
        labels = node["metadata"]["labels"]
        relabel(node, {**manifests.node_labels(labels), **manifests.mig_label(spec, labels)})
    gpu_nodes = [node for node in nodes if manifests.PRESENT in node["metadata"]["labels"]]
    keep(RUNTIME_CLASSES, manifests.runtime_classes(spec), policy)
    # The image is for the first GPU node's system, whether or not that node takes the driver.
    wanted = manifests.daemonsets(spec, manifests.os_tag(gpu_nodes[0]["metadata"]["labels"])) if gpu_nodes else []
    uses_pools = spec["driver"].get("useNvidiaDriverCRD")
    existing = keep(DAEMONSETS, wanted, policy, ["nvidia-driver-daemonset"] if uses_pools else [])
    drivers = api.get(DRIVERS)["items"] if uses_pools else []
    for driver in drivers if uses_pools and assign_owners(drivers, gpu_nodes) else []:
        reconcile_driver(driver, policy, gpu_nodes)
    if spec["driver"]["enabled"] and spec["driver"].get("upgradePolicy", {}).get("autoUpgrade"):
        upgrades.advance(NAMESPACE, gpu_nodes, api.get(DAEMONSETS)["items"])
    report(policy, *manifests.status(nodes, existing))


def reconcile_gpu_cluster(resource):
    """Its finalizer takes the validator away first, whose pods can't end without the DRA driver."""
    path, dra = f"{GPU_CLUSTERS}/{resource['metadata']['name']}", "/apis/resource.k8s.io/v1"
    if resource["metadata"].get("deletionTimestamp"):
        if any(each["metadata"]["name"] == "nvidia-dra-validator" for each in api.get(DAEMONSETS)["items"]):
            api.delete(f"{DAEMONSETS}/nvidia-dra-validator", "Foreground")
        else:
            api.patch(path, {"metadata": {"finalizers": None}})
        return
    if not resource["metadata"].get("finalizers"):
        api.patch(
            f"/api/v1/namespaces/{NAMESPACE}", {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}
        )
        api.patch(path, {"metadata": {"finalizers": ["gpucluster.nvidia.com/dra-resourceclaim"]}})
    for node in api.get("/api/v1/nodes")["items"]:
        relabel(node, dra_manifests.node_labels(node["metadata"]["labels"]))
    keep(f"{dra}/deviceclasses", [dra_manifests.DEVICE_CLASS], resource)
    keep(f"{dra}/namespaces/{NAMESPACE}/resourceclaimtemplates", [dra_manifests.CLAIM_TEMPLATE], resource)
    existing = keep(DAEMONSETS, dra_manifests.daemonsets(resource["spec"]), resource)
    is_waiting = any(each.get("status", {}).get("numberUnavailable") for each in existing)
    report(resource, *(("notReady", "OperandNotReady") if is_waiting else ("ready", "Reconciled")))


stay_healthy()
while True:
    try:
        if policies := api.get(POLICIES)["items"]:
            reconcile(policies[0])
        elif os.environ.get("WATCHES_GPU_CLUSTERS") == "true":
            for gpu_cluster in api.get(GPU_CLUSTERS)["items"][:1]:
                reconcile_gpu_cluster(gpu_cluster)
    except OSError as error:
        print(f"Reconciler error: {error}")
    time.sleep(0.5)
