"""A user's GPU Deployment with a disruption budget, and a watcher of how many of its pods are ready."""

import contextlib
import json
import os
import signal
import subprocess
import threading

from lab import control, images, paths
from lab.client import apply, get, kubectl
from lab.shell import wait_until

NAME = "trainer"
_LABELS = {"app": NAME}


def _is_ready(pod):
    is_ready = {"type": "Ready", "status": "True"}.items()
    conditions = pod["status"].get("conditions", [])
    return "deletionTimestamp" not in pod["metadata"] and any(is_ready <= each.items() for each in conditions)


def ready_pods():
    """Each one's node, by its name."""
    pods = get("pods", f"--selector=app={NAME}")["items"]
    return {each["metadata"]["name"]: each["spec"]["nodeName"] for each in pods if _is_ready(each)}


def budget(at_least):
    spec = {"minAvailable": at_least, "selector": {"matchLabels": _LABELS}}
    apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": NAME}, "spec": spec})


def deploy(replicas):
    container = {
        "name": NAME,
        "image": images.PAUSE_IMAGE,
        "command": ["sh", "-c", "nvidia-smi -L || exit; trap 'exit 0' TERM; sleep 2147483647 & wait"],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
    }
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": _LABELS},
    }
    template = {
        "metadata": {"labels": _LABELS},
        "spec": {"containers": [container], "topologySpreadConstraints": [spread]},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": _LABELS}, "template": template}
    apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": NAME}, "spec": spec})
    wait_until(lambda: len(ready_pods()) == replicas, "the workload to be ready")


def remove():
    kubectl("delete", "deployments,poddisruptionbudgets", NAME, "--ignore-not-found", "--cascade=foreground")


@contextlib.contextmanager
def watched():
    """Yields a list that gets the number of ready pods after each event of the API's watch, so no dip is missed."""
    listed = json.loads(kubectl("get", "--raw", path := f"/api/v1/namespaces/default/pods?labelSelector=app%3D{NAME}"))
    ready = {each["metadata"]["name"] for each in listed["items"] if _is_ready(each)}
    counts, watch = [len(ready)], f"{path}&watch=1&resourceVersion={listed['metadata']['resourceVersion']}"
    command = control.inside("kubectl", f"--kubeconfig={paths.KUBECONFIG}", "get", "--raw", watch)

    def follow(lines):
        for event in map(json.loads, lines):
            is_ready = event["type"] != "DELETED" and _is_ready(event["object"])
            (ready.add if is_ready else ready.discard)(event["object"]["metadata"]["name"])
            counts.append(len(ready))

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        follower = threading.Thread(target=follow, args=[process.stdout])
        follower.start()
        try:
            yield counts
            assert follower.is_alive(), "The watch ended early."
        finally:
            os.killpg(process.pid, signal.SIGTERM)
            follower.join()
