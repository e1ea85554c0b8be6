"""Why a pod isn't running, or why a DaemonSet has none on a node."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._cluster import objects
from .._cluster.objects import Object
from .._cluster.snapshot import Cluster
from .finding import Finding, error


@dataclass(frozen=True)
class Sign:
    pattern: str
    code: str
    cause: str
    remedy: str


_SIGNS = (
    Sign(
        r"ErrImagePull|ImagePullBackOff|InvalidImageName|ErrImageNeverPull",
        "image-pull-failed",
        "its image can't be pulled",
        "Check the image's name and tag, the pull secret, and that the node can reach the registry.",
    ),
    Sign(
        r"no runtime for \\?\"[\w.-]+\\?\" is configured",
        "runtime-handler-missing",
        "the node's container runtime lacks the handler of its RuntimeClass",
        "Run gpuready.nvidia.site with this node in the inventory.",
    ),
    Sign(
        r"nvidia-container-runtime\S*: no such file|nvidia-c(tk|di-hook)\S*: no such file",
        "stale-runtime-binary",
        "a program of the Container Toolkit is missing on the node",
        "Reinstall the toolkit, and keep one owner for it in the whole cluster.",
    ),
    Sign(
        r"unresolvable CDI devices",
        "cdi-device-unresolvable",
        "no CDI spec on the node names the GPU that it was given",
        "Restart the device plugin's pod on the node, which writes the spec to /var/run/cdi.",
    ),
    Sign(
        r"failed to validate the driver|failed to run command 'nvidia-smi'",
        "host-driver-not-found",
        "the validator finds no working driver on the node",
        "Make /usr/bin/nvidia-smi succeed on the host.",
    ),
    Sign(
        r"could not load NVML|libnvidia-ml\.so\.1: cannot open|nvidia-smi\\?\"?: (executable file )?not found",
        "runtime-not-selected",
        "the runtime started it without the GPU's driver",
        "Check that containerd has CDI on and that its nvidia handler runs nvidia-container-runtime.",
    ),
)


def _evidence(cluster: Cluster, pod: Object) -> list[str]:
    container = objects.blocking_container(pod) or {}
    states = [*container.get("state", {}).values(), *container.get("lastState", {}).values()]
    said = [
        f"{state['reason']}: {state.get('message') or state.get('exitCode', '')}"
        for state in states
        if "reason" in state
    ]
    # A warning from before the container started is history, not a cause.
    started = container and ("waiting" not in container.get("state", {}) or container.get("restartCount"))
    return [
        f"pod {pod['metadata']['namespace']}/{objects.name(pod)}, container {container.get('name', '(none started)')}",
        *(line.rstrip(": ") for line in said),
        pod.get("status", {}).get("message", ""),
        objects.condition(pod, "PodScheduled").get("message", ""),
        "" if started else cluster.latest_warning(pod),
        cluster.logs.get(objects.name(pod), ""),
    ]


def not_running(cluster: Cluster, pod: Object, title: str) -> Finding:
    """`title` names the pod in a way that is the same on every node, so that findings merge."""
    evidence = _evidence(cluster, pod)
    subject = objects.node_of(pod) or objects.name(pod)
    for sign in _SIGNS:
        if re.search(sign.pattern, "\n".join(evidence)):
            return error(
                sign.code, subject, cause=f"{title} can't run: {sign.cause}.", remedy=sign.remedy, evidence=evidence
            )
    remedy = "Read the evidence, then `kubectl describe` and `kubectl logs` of that pod."
    return error("pod-not-ready", subject, cause=f"{title} hasn't come up.", remedy=remedy, evidence=evidence)


def refused(cluster: Cluster, daemonset: Object, subject: str) -> Finding | None:
    refusal = cluster.latest_warning(daemonset)
    if not re.search(r"forbidden|denied|insufficient quota", refusal):
        return None
    return error(
        "admission-denied",
        subject,
        cause=f"The cluster refuses to admit the pods of {objects.name(daemonset)}.",
        remedy="Label the namespace pod-security.kubernetes.io/enforce=privileged, or lift the policy or quota named above.",
        evidence=[refusal],
    )


def not_served(cluster: Cluster, daemonset: Object, node: Object) -> Finding:
    """Why the node has no ready, current pod of this DaemonSet."""
    title, subject = objects.name(daemonset), objects.name(node)
    pod = cluster.pods_of(daemonset).get(subject)
    if pod and objects.is_ready(pod):
        remedy = "With the OnDelete strategy, delete the pod. Otherwise look for a node that holds the rollout up."
        return error("pod-outdated", subject, cause=f"The pod of {title} is of an old revision.", remedy=remedy)
    if pod:
        return not_running(cluster, pod, f"The pod of {title}")
    if taints := objects.untolerated_taints(daemonset, node):
        return error(
            "taint-not-tolerated",
            subject,
            cause=f"A taint keeps {title} off the node.",
            remedy="Tolerate it. For the operator, in both daemonsets.tolerations and node-feature-discovery.worker.tolerations of gpu_operator_values.",
            evidence=taints,
        )
    if unmet := objects.unmet_selectors(daemonset, node):
        cause, remedy = f"The node lacks a label that {title} selects.", "If someone switched it off, set it back."
        return error("node-not-selected", subject, cause=cause, remedy=remedy, evidence=unmet)
    cause, remedy = f"{title} has no pod on the node.", "Check its node affinity, and that the controller manager runs."
    return refused(cluster, daemonset, subject) or error("pod-missing", subject, cause=cause, remedy=remedy)


def node_down(cluster: Cluster, name: str) -> Finding:
    node = cluster.nodes_by_name.get(name)
    if not node:
        remedy = "Check the name, and that the kubeconfig is for the right cluster."
        return error("node-not-in-cluster", name, cause="The cluster has no such node.", remedy=remedy)
    evidence = [objects.condition(node, "Ready").get("message", "")]
    remedy = "Check its kubelet and its container runtime."
    return error("node-not-ready", name, cause="The node isn't Ready.", remedy=remedy, evidence=evidence)
