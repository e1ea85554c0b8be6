"""The GPU Operator with a ClusterPolicy. Its operands start in order, so the first gap is the cause."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...._core.codes import Code
from ...._core.findings import Failure, Finding, error
from ...._core.versions import numbers
from ...._kube import objects
from ...._kube.objects import Object
from ...._nvidia.isolation import FIRST_WITH_CDI_ALONE
from ... import stages, suppliers
from ...gpu_pod import Template
from ...rules import nodes, operator
from ...stages import MIG_LAYOUT, MIG_STATE, Progress
from ..base import Delivery, Description

_VALIDATOR = "nvidia-operator-validator"


class Operator(Delivery):
    name = "operator"
    stages = stages.STAGES[:-1]

    def source(self, node: Object | None = None) -> Object | None:
        return self.cluster.policy

    def _gap(self, node: Object, stage: str, *, required: bool) -> Progress | None:
        return stages.gap(self.cluster, node, stage, stages.daemonsets_of(self.cluster, stage), required=required)

    def _is_partitioning(self, node: Object) -> bool:
        """The MIG manager takes the other operands off a node while it works, and leaves them off if it fails."""
        labels = objects.labels(node)
        is_asked = labels.get(MIG_LAYOUT, "all-disabled") != "all-disabled" and self.cluster.enabled("migManager")
        state = labels.get(MIG_STATE, "pending" if is_asked else "success")
        return state != "success" and bool(stages.deploy_label(node, "mig-manager"))

    def gaps(self, node: Object) -> Iterator[Progress | None]:
        cluster, name = self.cluster, objects.name(node)
        yield None if cluster.policy else Progress(name, "operator")
        yield None if stages.has_pci_label(node) else Progress(name, "labels")
        for stage, label in (("driver", "driver"), ("toolkit", "container-toolkit")):
            yield self._gap(node, stage, required=cluster.enabled(stage) and stages.deploy_label(node, label) == "true")
        yield Progress(name, "resources") if self._is_partitioning(node) else None
        validator = self._gap(node, "validator", required=True)
        # The validator's last check waits for the device plugin, which waits for the validator's earlier ones.
        last_check = objects.field(validator and validator.pod and objects.blocking_container(validator.pod), "name")
        yield None if last_check == "plugin-validation" else validator
        # Under MPS the device plugin offers nothing until the control daemon works.
        mps = self._gap(node, "mps", required=False)
        yield mps and replace(mps, stage="device-plugin")
        yield self._gap(node, "device-plugin", required=cluster.enabled("devicePlugin"))
        # The standalone DRA driver is often run on the operator's driver, in the plugin's place.
        yield stages.gap(cluster, node, "device-plugin", cluster.dra_drivers, required=False)
        yield None if cluster.offered(node) else Progress(name, "resources")
        yield validator

    def explain(self, node: Object, at: Progress) -> Finding:
        return nodes.explain(self.cluster, at)

    def without_gpu_nodes(self) -> list[Finding]:
        return nodes.none_labelled(self.cluster) if self.cluster.policy else [operator.absent("cluster")]

    def test_pod(self, node: Object) -> Template:
        """The validator's image is already on every GPU node, from whatever registry the cluster can reach."""
        cluster = self.cluster
        validator = next((daemonset for daemonset in cluster.daemonsets if objects.name(daemonset) == _VALIDATOR), None)
        if not validator or not cluster.policy:
            cause = "The cluster has no device plugin, no DRA driver and no validator, so no node can offer a GPU yet."
            raise Failure(error(Code.DAEMONSET_MISSING, _VALIDATOR, cause=cause, remedy="Run operator_wait first."))
        is_new = (numbers(cluster.operator_version) or FIRST_WITH_CDI_ALONE) >= FIRST_WITH_CDI_ALONE
        by_cdi = (cluster.enabled("cdi", default=False) and is_new) or cluster.devices(node)
        runtime_class = None if by_cdi else suppliers.pod_spec(validator).get("runtimeClassName")
        return Template.like(validator, runtime_class=runtime_class, has_sample=True)

    def describe(self) -> Description:
        return {**super().describe(), "has_drivers": self.cluster.enabled("driver")}
