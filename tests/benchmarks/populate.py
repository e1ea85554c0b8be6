"""Runs on the lab's controller: fills the API with copies of a node and its pods, as recorded from the real operator."""

import copy
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import urllib3
from kubernetes import config

from lab import paths

CAPTURE = paths.OUTSIDE_DATA / "captures/healthy-v26.7.0.json"  # whole, unlike the unit tests' copy
NAMESPACE = "gpu-operator"
CORE, APPS = f"/api/v1/namespaces/{NAMESPACE}", f"/apis/apps/v1/namespaces/{NAMESPACE}"

access = config.new_client_from_config(str(paths.KUBECONFIG)).configuration
pool = urllib3.PoolManager(maxsize=4, ca_certs=access.ssl_ca_cert, cert_file=access.cert_file, key_file=access.key_file)


def recorded(kind):
    return [each for each in json.loads(CAPTURE.read_text())["items"] if each["kind"] == kind]


def send(method, path, body):
    answer = pool.request(method, access.host + path, json=body)
    if answer.status >= 300:
        sys.exit(f"{method} {path}: {answer.data.decode()}")
    return answer.json()


def create(folder, found, **metadata):
    kept = {name: found["metadata"][name] for name in ("name", "labels", "annotations") if name in found["metadata"]}
    made = send("POST", folder, {**found, "metadata": {**kept, **metadata}})
    if "status" in found and found["kind"] != "Node":
        send("PUT", f"{folder}/{made['metadata']['name']}/status", {**made, "status": found["status"]})
    return made["metadata"]["uid"]


def add_node(name, node, pods, owners):
    create("/api/v1/nodes", node, name=name)
    for pod in copy.deepcopy(pods):
        pod["spec"] |= {"nodeName": name, "affinity": None, "priority": None}
        owned = [
            {**each, "uid": owners.get(each["name"], each["uid"])}
            for each in pod["metadata"].get("ownerReferences", [])
        ]
        create(f"{CORE}/pods", pod, name=f"{pod['metadata']['name']}-{name}", ownerReferences=owned)


def add_users_pod(number, count):
    """Each fifth asks for a GPU, and each hundredth for more than there are. They have twenty owners."""
    team, is_greedy = f"team-{number // 100 % 20}", number % 100 == 0
    limits = {"nvidia.com/gpu": "9" if is_greedy else "1"} if number % 5 == 0 else {}
    env = [{"name": f"SETTING_{index}", "value": "x" * 30} for index in range(10)]
    container = {"name": "main", "image": "lab.invalid/job:1", "env": env, "resources": {"limits": limits}}
    spec = {"containers": [container], "nodeName": None if is_greedy else f"gpu-{number % count + 1}"}
    unscheduled = {"type": "PodScheduled", "status": "False", "message": "Insufficient nvidia.com/gpu."}
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    status = {"phase": "Pending", "conditions": [unscheduled]} if is_greedy else ready
    pod = {
        "kind": "Pod",
        "metadata": {"name": f"{team}-{number}"},
        "spec": spec,
        **({"status": status} if limits else {}),
    }
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": team, "uid": team}
    create("/api/v1/namespaces/default/pods", pod, ownerReferences=[owner])


def main(count, pods_a_node):
    if not CAPTURE.exists():
        sys.exit(f"This benchmark copies a node from {CAPTURE}, which isn't there.")
    node = next(each for each in recorded("Node") if each["metadata"]["name"] == "gpu-1")
    pods = [each for each in recorded("Pod") if each["spec"].get("nodeName") == "gpu-1"]
    create("/api/v1/namespaces", {"metadata": {"name": NAMESPACE}})
    create("/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
    for account in {pod["spec"].get("serviceAccountName", "default") for pod in pods}:
        create(f"{CORE}/serviceaccounts", {"metadata": {"name": account}})
    create("/apis/nvidia.com/v1/clusterpolicies", recorded("ClusterPolicy")[0])
    owners = {each["metadata"]["name"]: create(f"{APPS}/daemonsets", each) for each in recorded("DaemonSet")}
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: add_node(f"gpu-{number}", node, pods, owners), range(1, count + 1)))
        others = max(0, count * (pods_a_node - len(pods)))
        list(threads.map(lambda number: add_users_pod(number, count), range(others)))
    print(f"{count} GPU nodes and {count * len(pods) + others} pods")


main(*map(int, sys.argv[1:]))
