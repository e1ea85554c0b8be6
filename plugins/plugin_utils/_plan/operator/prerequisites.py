"""What a cluster must have before the operator's pods can run."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._cluster.stages import PCI_LABELS
from ....module_utils._cluster.summary import Summary
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding
from ....module_utils._kube.manifests import CreateObjects
from ....module_utils._kube.objects import Object
from ....module_utils._kube.steps import Result, Step
from ....module_utils._operator.paths import MANAGED_BY
from ....module_utils._rollout import traces
from ..model import Owners
from . import platforms
from .context import ClusterChanges, OperatorContext, refusal

_ENFORCE = "pod-security.kubernetes.io/enforce"
_RUNTIME_CLASS = {
    "apiVersion": "node.k8s.io/v1",
    "kind": "RuntimeClass",
    "metadata": {"name": "nvidia", "labels": MANAGED_BY},
    "handler": "nvidia",
}
_CRITICAL = {
    "operator": "In",
    "scopeName": "PriorityClass",
    "values": ["system-node-critical", "system-cluster-critical"],
}


def runtime_class(cluster: Summary, owners: Owners) -> dict[str, Object]:
    """Only a missing one: K3s, RKE2 and the operator each restore their own."""
    is_needed = owners.toolkit == "host" and owners.handler == "nvidia" and "nvidia" not in cluster["runtime_classes"]
    return {"create RuntimeClass nvidia": _RUNTIME_CLASS} if is_needed and not cluster["operator"] else {}


def creating(missing: dict[str, Object]) -> list[Step[Result]]:
    """From the objects by their lines of the plan."""
    return [CreateObjects(list(missing.values()), list(missing))] if missing else []


def _no_gpu_node(context: OperatorContext) -> Iterator[Finding]:
    """Who supplies what is settled at the install, and nodes without a GPU can't tell."""
    if context.observed.has_unseen_nodes and not context.existing and not context.nodes:
        cause = "By its cloud's labels or by Node Feature Discovery's, no node has an NVIDIA GPU to set the operator up for."
        remedy = "Scale a GPU pool to one node first. If there is one, check that NFD labels PCI devices by `vendor`."
        yield refusal(Code.NO_GPU_FOUND, cause, remedy)


def _blind_nfd(context: OperatorContext) -> Iterator[Finding]:
    blind = [
        node["name"]
        for node in context.own_nodes
        if platforms.is_examined(node) and not any(label in node["labels"] for label in PCI_LABELS)
    ]
    if blind and context.cluster["has_nfd"] and not context.existing:
        cause = "The cluster's Node Feature Discovery has examined these GPU nodes, and gave them no label that the operator reads."
        remedy = (
            "In its worker's config, put `vendor` in sources.pci.deviceLabelFields and `03` in deviceClassWhitelist."
        )
        yield refusal(Code.NFD_LABELS_MISSING, cause, remedy, blind)


def plan(context: OperatorContext) -> ClusterChanges:
    missing: dict[str, Object] = {}
    # A cluster that works needs neither, whatever it has.
    refusals = " ".join(
        line
        for finding in context.cluster["findings"]
        if finding["code"] == Code.ADMISSION_DENIED
        for line in finding["evidence"]
    )
    is_privileged = context.installed.get("namespace_labels", {}).get(_ENFORCE) == "privileged"
    if not is_privileged and (not context.existing or "PodSecurity" in refusals):
        metadata: Object = {"name": context.namespace, "labels": {_ENFORCE: "privileged", **MANAGED_BY}}
        if context.installed.get("has_namespace"):
            before = traces.noting({_ENFORCE: context.installed.get("namespace_labels", {}).get(_ENFORCE)})
            metadata |= {"labels": {_ENFORCE: "privileged"}, "annotations": before}
        missing[f"let namespace {context.namespace} run privileged pods"] = {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": metadata,
        }
    if "insufficient quota" in refusals or (
        not context.existing and any(map(platforms.is_gke, context.cluster["nodes"]))
    ):
        spec = {"hard": {"pods": "100k"}, "scopeSelector": {"matchExpressions": [_CRITICAL]}}
        missing[f"let namespace {context.namespace} run critical pods"] = context.manifest(
            "ResourceQuota", "gpuready-critical-pods", spec=spec
        )
    missing |= runtime_class(context.cluster, context.owners)
    return ClusterChanges(steps=creating(missing), findings=[*_blind_nfd(context), *_no_gpu_node(context)])
