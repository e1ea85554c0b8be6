"""The steps of an uninstall in the cluster. A record outlives the operator, so that the next run can finish."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._cluster import slices, workloads
from .._cluster.resources import gpu_resources
from .._cluster.slim import HOLD_ANNOTATION
from .._core import formats
from .._core.codes import Code
from .._core.findings import Finding, error, names, warning
from .._kube import objects
from .._kube.failures import ApiFailure, unless_forbidden
from .._kube.objects import Object, field
from .._kube.polling import until_none
from .._kube.steps import Context, Result, Step
from .._nvidia.labels import DEPLOY, DRA_DRIVER, DRIVER, OPERANDS
from .._operator import helm, paths
from .._operator.paths import MANAGED_BY
from . import operands, traces

if TYPE_CHECKING:
    from .._kube.api import Api


_INCIDENTAL_KINDS = ("events", "leases", "nodefeatures", "installplans", "endpoints")
_INCIDENTAL_NAMES = re.compile(
    r"default|builder|deployer|kube-root-ca\.crt|openshift-service-ca\.crt|system:(deployers|image-(builders|pullers))"
)


@dataclass(frozen=True)
class RemoveOperands(Step[Result]):
    """They leave first, while the handler and the driver that they need are still there."""

    title = "Take NVIDIA's pods off the nodes"
    nodes: list[str]
    timeout: int
    has_slices: bool = False  # under a GPUCluster
    plugin_namespace: str | None = None  # of our own device plugin, whose affinity reads the same label

    def describe(self) -> Sequence[str]:
        return [
            f"take the {'device plugin' if self.plugin_namespace else 'operator'}'s pods, and any GPU pods, off {names(self.nodes)}"
        ]

    def _hold(self, api: Api, node: Object) -> None:
        """A GPUCluster doesn't read the label that holds a node, and sets any other that is missing."""
        deployed = [label for label in objects.labels(node) if label.startswith(DEPLOY)]
        labels = (
            dict.fromkeys(set(deployed) - {DRA_DRIVER, DRIVER}, "false") if self.has_slices else dict.fromkeys(deployed)
        )
        is_users = objects.labels(node).get(OPERANDS) == "false"
        metadata = {
            "labels": {**labels, OPERANDS: "false"},
            "annotations": {} if is_users else {HOLD_ANNOTATION: formats.NODE_HOLD.dumps()},
        }
        api.merge(f"/api/v1/nodes/{objects.name(node)}", {"metadata": metadata})

    def _delete_gpu_pods(self, api: Api, nodes: list[Object]) -> None:
        claims = slices.claims(api) if self.has_slices else []
        holders = {user["uid"] for claim in claims for user in field(claim, "status", "reservedFor", default=[])}
        paths = [
            workloads.path(pod)
            for node in nodes
            for pod in workloads.on_node(api, objects.name(node))
            if workloads.asks_for_gpu(pod, gpu_resources(node, "capacity")) or pod["metadata"]["uid"] in holders
        ]
        for path in paths:
            api.delete(path)
        _await_removal(api, paths, self.timeout)

    def _await_operands(self, api: Api, nodes: list[Object], staying: Collection[str]) -> None:
        def is_leaving(pod: Object) -> bool:
            is_plugin = operands.is_standalone(pod) and pod["metadata"]["namespace"] == self.plugin_namespace
            return is_plugin or bool(set(workloads.deploy_labels(pod)).difference(staying))

        for node in nodes:
            operands.await_gone(api, objects.name(node), is_leaving, self.timeout)

    def _leave_dra_driver_last(self, api: Api, up: list[Object]) -> None:
        """A pod with a claim can't end without it. Until it has gone, a taint keeps that pod's successor away."""
        last = [DRA_DRIVER, DRIVER]
        try:
            for node in up:
                operands.set_taint(api, objects.name(node), is_on=True)
            self._await_operands(api, up, last)
            self._delete_gpu_pods(api, up)
            for name in self.nodes:
                api.merge(f"/api/v1/nodes/{name}", {"metadata": {"labels": dict.fromkeys(last, "false")}})
            self._await_operands(api, up, [])
            for name in self.nodes:  # the kubelet would leave them for half a minute
                api.delete(f"{slices.API}/resourceslices", field_selector=slices.of_node(name))
        finally:
            for node in up:
                operands.set_taint(api, objects.name(node), is_on=False)

    def run(self, context: Context) -> Result:
        api = context.api
        nodes = [api.get(f"/api/v1/nodes/{name}") for name in self.nodes]
        for node in nodes:
            self._hold(api, node)
        up = list(filter(objects.is_ready, nodes))
        if self.has_slices:
            self._leave_dra_driver_last(api, up)
        else:
            self._await_operands(api, up, [])
            self._delete_gpu_pods(api, up)
        return {"changed": True}


def _await_removal(api: Api, remaining: list[str], timeout: int) -> None:
    def obstacle() -> Finding | None:
        # A StatefulSet's next pod has the same name, and isn't ending.
        left = [path for path in remaining if field(api.find(path), "metadata", "deletionTimestamp")]
        cause, remedy = "Something that was deleted doesn't go.", "Look for a finalizer, then run again."
        return error(Code.REMOVAL_STUCK, "cluster", cause=cause, remedy=remedy, evidence=left[:10]) if left else None

    until_none(obstacle, timeout)


def _delete_ours(api: Api, folder: str, timeout: int) -> None:
    made = traces.made_by_us(api, folder)
    for path, item in made.items():
        # OLM leaves the operator running when its Subscription goes, and would install it again while that stays.
        csv = field(item, "status", "installedCSV")
        api.delete(path)
        if csv:
            api.delete(f"{path.partition('/subscriptions/')[0]}/clusterserviceversions/{csv}")
    _await_removal(api, list(made), timeout)


@dataclass(frozen=True)
class RemoveOperator(Step[Result]):
    title = "Delete the release and its resources"
    namespace: str
    had_nfd: bool
    release: str | None
    timeout: int
    what: str = "GPU Operator"

    def describe(self) -> Sequence[str]:
        return [f"remove the {self.what}"]

    def _delete_gpu_cluster(self, api: Api) -> None:
        """Helm keeps it, and its finalizer needs the operator."""
        with unless_forbidden():
            listed = api.list(paths.GPU_CLUSTERS)
            ours = (
                item for item in listed if objects.annotations_of(item).get("meta.helm.sh/release-name") == self.release
            )
            going = [f"{paths.GPU_CLUSTERS}/{objects.name(item)}" for item in ours]
            for path in going:
                api.delete(path)
            _await_removal(api, going, self.timeout)

    def run(self, context: Context) -> Result:
        api = context.api
        record = formats.UNINSTALL_RECORD.dumps(namespace=self.namespace, had_nfd=self.had_nfd, release=self.release)
        metadata = {"name": traces.RECORD.rpartition("/")[2]}
        stored = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata,
            "data": {"record.json": record},
        }
        api.apply(traces.RECORD, stored)
        for folder in traces.RESOURCES:
            _delete_ours(api, folder, self.timeout)
        if self.release:
            self._delete_gpu_cluster(api)
            helm.Releases(context.kubeconfig, context.kube_context).uninstall(self.release, self.namespace)

        def labelling() -> Finding | None:
            """These would write the nodes' labels again."""
            up = {objects.name(node) for node in api.list("/api/v1/nodes") if objects.is_ready(node)}
            pods = api.list(f"/api/v1/namespaces/{self.namespace}/pods", field_selector="status.phase=Running")
            own = (pod for pod in pods if re.search(r"gpu-operator|node-feature-discovery|^nvidia-", objects.name(pod)))
            return workloads.still_there("cluster", [item for item in own if item["spec"]["nodeName"] in up])

        until_none(labelling, self.timeout)
        return {"changed": True}


def _is_incidental(item: Object) -> bool:
    metadata = item["metadata"]
    is_leaving = metadata.get("ownerReferences") or metadata.get("deletionTimestamp")
    return bool(
        is_leaving or _INCIDENTAL_NAMES.fullmatch(metadata["name"]) or "helm.sh/hook" in objects.annotations_of(item)
    )


def _others_objects(api: Api, namespace: str) -> list[str]:
    """What deleting the namespace would take with it, of all that Kubernetes, Helm's hooks and NFD didn't put there."""
    groups = [
        "/api/v1",
        *(f"/apis/{group['preferredVersion']['groupVersion']}" for group in api.get("/apis")["groups"]),
    ]
    items = []
    for group in groups:
        try:
            served = api.get_once(group)["resources"]  # an add-on's API may be gone for good
        except ApiFailure as failure:
            if failure.status == 404:
                continue  # its CRDs have just been deleted, and the list of groups trails that
            return [f"{group} can't be listed: {failure.detail}"]
        kinds = [resource["name"] for resource in served if resource["namespaced"] and "delete" in resource["verbs"]]
        for kind in (kind for kind in kinds if "/" not in kind and kind not in _INCIDENTAL_KINDS):
            listed = api.list(f"{group}/namespaces/{namespace}/{kind}")
            items += [f"{kind}/{objects.name(item)}" for item in listed if not _is_incidental(item)]
    return items


def _clear_namespaces(api: Api, timeout: int) -> list[Finding]:
    findings = []
    for namespace in api.list("/api/v1/namespaces"):
        if before := traces.labels_before(namespace):
            metadata = {"labels": before, "annotations": {traces.BEFORE: None}}
            api.merge(f"/api/v1/namespaces/{objects.name(namespace)}", {"metadata": metadata})
    going = []
    for path, namespace in traces.made_by_us(api, "/api/v1/namespaces").items():
        if others := _others_objects(api, objects.name(namespace)):
            cause, remedy = (
                "The namespace holds objects that the collection didn't make, so it stays.",
                "Delete it yourself.",
            )
            findings.append(
                warning(Code.NAMESPACE_KEPT, objects.name(namespace), cause=cause, remedy=remedy, evidence=others[:10])
            )
            api.merge(path, {"metadata": {"labels": dict.fromkeys(MANAGED_BY)}})
        else:
            api.delete(path)
            going.append(path)
    _await_removal(api, going, timeout)
    return findings


@dataclass(frozen=True)
class RemoveTraces(Step[Result]):
    title = "Remove the labels, RuntimeClasses and namespace"
    nodes: list[str]
    is_whole: bool
    operator_stays: bool
    crds: list[str]
    timeout: int
    summary: Sequence[str]

    def describe(self) -> Sequence[str]:
        return self.summary

    def run(self, context: Context) -> Result:
        api = context.api
        record = traces.read_record(api)
        for node in (node for node in api.list("/api/v1/nodes") if self.is_whole or objects.name(node) in self.nodes):
            if operands.has_taint(field(node, "spec", "taints", default=[])):  # of a run that was killed
                operands.set_taint(api, objects.name(node), is_on=False)
            patch = traces.cleaning(node, record)
            if self.operator_stays:
                patch["annotations"] = {
                    name: None for name in patch["annotations"] if name not in (HOLD_ANNOTATION, traces.BEFORE)
                }
            if any(patch.values()):
                api.merge(f"/api/v1/nodes/{objects.name(node)}", {"metadata": patch})
        if self.operator_stays or not self.is_whole:
            return {"changed": True}
        for folder in traces.SUPPORT:
            _delete_ours(api, folder, self.timeout)
        for name in self.crds:
            api.delete(f"{paths.CRDS}/{name}")
        _await_removal(api, [f"{paths.CRDS}/{name}" for name in self.crds], self.timeout)
        findings = _clear_namespaces(api, self.timeout)
        api.delete(traces.RECORD)
        return {"changed": True, "findings": findings}
