"""Stand-in for the operator's upgrade controller: replaces old and orphaned driver pods, one cordoned node at a time."""

import api

STATE = "nvidia.com/gpu-driver-upgrade-state"
DONE, REQUIRED, RESTARTING = "upgrade-done", "upgrade-required", "pod-restart-required"


def _is_old(pod, generations):
    owner = next(iter(pod["metadata"].get("ownerReferences", [])), {}).get("uid")
    return generations.get(owner) != pod["metadata"]["labels"].get("pod-template-generation")


def _move(node, state):
    body = {"metadata": {"labels": {STATE: state}}}
    if RESTARTING in (state, node["metadata"]["labels"].get(STATE)):
        body["spec"] = {"unschedulable": state == RESTARTING}
    if node["metadata"]["labels"].get(STATE) != state:
        api.patch(f"/api/v1/nodes/{node['metadata']['name']}", body)
        node["metadata"]["labels"][STATE] = state


def advance(namespace, nodes, daemonsets):
    folder = f"/api/v1/namespaces/{namespace}/pods"
    found = api.get(f"{folder}?labelSelector=app.kubernetes.io/component%3Dnvidia-driver")["items"]
    pods = {each["spec"].get("nodeName"): each for each in found}
    generations = {each["metadata"]["uid"]: str(each["metadata"]["generation"]) for each in daemonsets}
    for node in nodes:
        pod, state = pods.get(node["metadata"]["name"]), node["metadata"]["labels"].get(STATE)
        has_successor = any(
            "driver" in each["metadata"]["name"]
            and each["spec"]["template"]["spec"]["nodeSelector"].items() <= node["metadata"]["labels"].items()
            for each in daemonsets
        )
        if not pod or not has_successor:
            continue
        if not _is_old(pod, generations):
            # The real one was recorded leaving a node whose first pod crashes without a state.
            if any(each["ready"] for each in pod["status"].get("containerStatuses", [])):
                _move(node, DONE)
        elif state == RESTARTING:
            api.delete(f"{folder}/{pod['metadata']['name']}")
        else:
            _move(
                node,
                REQUIRED if any(each["metadata"]["labels"].get(STATE) == RESTARTING for each in nodes) else RESTARTING,
            )
