"""What cluster_info returns. It holds no spec, since the operator's environment may hold passwords."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

from .._diagnosis.cluster import diagnose, stuck_operator
from .._diagnosis.finding import Finding, errors
from .._distributions import immutable_of_node, of_node
from . import objects, proof, snapshot, stages
from .snapshot import Cluster

if TYPE_CHECKING:
    from .api import Api

_CONTROL_PLANE_LABELS = tuple(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "master", "etcd"))


class Node(TypedDict):
    name: str
    is_ready: bool
    has_gpu: bool
    stage: str | None
    resources: dict[str, int]
    runtime: str
    kubelet_version: str
    distribution: str | None
    immutable: str | None
    is_control_plane: bool
    machine_id: str
    boot_id: str
    proof: str | None


class Operator(TypedDict):
    namespace: str | None
    release: str | None
    version: str | None
    driver: bool
    toolkit: bool
    cdi: bool
    runtime_class: str
    toolkit_socket: str | None


class Status(TypedDict):
    ready: bool
    nodes: list[Node]
    findings: list[Finding]


class Summary(Status):
    kubernetes_version: str
    operator: Operator | None
    runtime_classes: dict[str, str]
    has_nfd: bool


def operator(cluster: Cluster) -> Operator | None:
    if not cluster.policy:
        return None
    toolkit_env = objects.field(cluster.policy, "spec", "toolkit", "env", default=[])
    return {
        "namespace": cluster.namespace,
        "release": objects.annotations_of(cluster.policy).get("meta.helm.sh/release-name"),
        "version": objects.labels(cluster.policy).get("app.kubernetes.io/version"),
        "driver": cluster.enabled("driver"),
        "toolkit": cluster.enabled("toolkit"),
        "cdi": cluster.enabled("cdi", default=False),
        "runtime_class": objects.field(cluster.policy, "spec", "operator", "runtimeClass") or "nvidia",
        "toolkit_socket": next(
            (each.get("value") for each in toolkit_env if each["name"] == "CONTAINERD_SOCKET"), None
        ),
    }


def _node(cluster: Cluster, name: str, at: stages.Progress | None) -> Node:
    node = cluster.nodes_by_name.get(name) or {"metadata": {}}
    info = objects.field(node, "status", "nodeInfo", default={})
    return {
        "name": name,
        "is_ready": objects.is_ready(node),
        "has_gpu": at is not None,
        "stage": at.stage if at else None,
        "resources": objects.gpu_resources(node),
        "runtime": info.get("containerRuntimeVersion", ""),
        "kubelet_version": info.get("kubeletVersion", ""),
        "distribution": of_node(info, objects.labels(node)),
        "immutable": immutable_of_node(info),
        "is_control_plane": any(label in objects.labels(node) for label in _CONTROL_PLANE_LABELS),
        "machine_id": info.get("machineID", ""),
        "boot_id": info.get("bootID", ""),
        "proof": proof.standing(node, cluster.policy),
    }


def status(cluster: Cluster, expected: list[str] | None = None, api: Api | None = None) -> Status:
    """Judge the expected nodes, or else every node known to have a GPU. With `api`, logs are evidence too."""
    progress = {name: stages.progress(cluster, name) for name in expected or stages.gpu_nodes(cluster)}
    if api:
        stuck = [stuck_operator(cluster), *(at.pod for at in progress.values())]
        snapshot.read_logs(api, cluster, [pod for pod in stuck if pod])
    findings = diagnose(cluster, list(progress.values()))
    nodes = [_node(cluster, name, progress.get(name)) for name in expected or cluster.nodes_by_name]
    return {"ready": bool(progress) and not errors(findings), "nodes": nodes, "findings": findings}


def _has_nfd(api: Api) -> bool:
    """Labels outlive an uninstall, so only a worker counts."""
    names = [objects.name(each) for each in api.list("/apis/apps/v1/daemonsets")]
    return any("nfd-worker" in name or "node-feature-discovery" in name for name in names)


def summarise(api: Api, namespace: str | None) -> Summary:
    cluster = snapshot.read(api, namespace)
    classes = api.list("/apis/node.k8s.io/v1/runtimeclasses")
    return {
        **status(cluster, api=api),
        "kubernetes_version": api.get("/version")["gitVersion"],
        "operator": operator(cluster),
        "runtime_classes": {objects.name(each): each["handler"] for each in classes},
        "has_nfd": _has_nfd(api),
    }
