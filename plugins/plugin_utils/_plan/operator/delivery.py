"""The GPU Operator as the way to deliver GPUs: the order of its steps, and which nodes to wait for and to prove."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._cluster.steps import RunTestPods, WaitForDaemonSets, WaitForGpus
from ....module_utils._cluster.summary import Summary
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Failure, Finding, error, names
from ....module_utils._kube.manifests import LabelNodes
from ....module_utils._kube.steps import Result, Step
from ....module_utils._operator.olm import GPU_OPERATOR
from ....module_utils._operator.release import HelmUpgrade
from ....module_utils._operator.repair import RestorePolicy
from ....module_utils._operator.settling import WaitForLabel, WaitForOperator
from ..._data import at
from ..._verdict import concerning, subjects
from ..model import ClusterPlan, Member, Observed, Owners
from ..steps import Effect, PlanAgain, described, only
from . import driver_pull, layouts, repairs, toolkit_repair
from .context import refusal
from .driver_labels import PRESENT
from .plan import OperatorPlan

_UNDER_WAY = (Code.UPGRADE_UNFINISHED, Code.ROLLOUT_INCOMPLETE)


def _rounds(observed: Observed) -> list[list[str]]:
    return [*observed.earlier["rounds"], described(observed.earlier["steps"])] if observed.earlier else []


def interrupted_repair(observed: Observed) -> ClusterPlan | None:
    """The plan that restores the ClusterPolicy, without which nothing else can be decided."""
    is_installed = observed.release or at(observed.installed, f"openshift.packages.{GPU_OPERATOR}.subscription")
    cluster = observed.cluster
    if not (cluster and not cluster["operator"] and observed.installed.get("has_saved_policy") and is_installed):
        return None
    if "operator" in observed.scope.skipped:
        cause = "A repair was interrupted, and without its ClusterPolicy nobody can tell who supplies the drivers."
        raise Failure(error(Code.OWNER_CONFLICT, "cluster", cause=cause, remedy="Run again with the tag gpu_operator."))
    summary = ["restore the ClusterPolicy from its saved copy, then plan the rest"]
    return {
        **only(RestorePolicy(observed.installed["namespace"], True, summary), PlanAgain()),
        "in_service": [node["name"] for node in cluster["nodes"]],
        "rounds": _rounds(observed),
    }


def _unsettled(operator: OperatorPlan, fingerprints: dict[str, str]) -> list[str]:
    wanted, findings = operator.layouts.resources, operator.context.cluster["findings"]
    every_node = {node["name"] for node in operator.context.cluster["nodes"]}
    open_findings = (finding for finding in findings if finding["severity"] == "error" or finding["code"] in _UNDER_WAY)
    troubled = {name for finding in concerning(open_findings, fingerprints, every_node) for name in subjects(finding)}
    if troubled - every_node:
        return list(fingerprints)  # the cluster as a whole
    settled = {
        node["name"]
        for node in operator.context.own_nodes
        if node["stage"] == "ready"
        and node["proof"] == fingerprints.get(node["name"], ...)
        and node["resources"] == wanted.get(node["name"], node["resources"])
        and node["gpu_counts"]["is_recorded"]
    }
    return [name for name in fingerprints if name not in settled or name in troubled]


class OperatorDelivery:
    def __init__(self, observed: Observed, cluster: Summary, members: dict[str, Member]) -> None:
        self._operator = OperatorPlan(observed, cluster, members)
        self._context = self._operator.context
        self._namespace, self._timeout = self._context.namespace, observed.settings["gpu_operator_timeout"]

    def findings(self) -> list[Finding]:
        return self._operator.findings()

    def owners(self) -> dict[str, Owners]:
        return {node: self._operator.owners_of(node) for node in self._context.node_owners}

    def driver_versions(self) -> dict[str, str]:
        return self._operator.driver_of

    def _only_holding(self) -> ClusterPlan | None:
        """Where tags leave the operator out, it must still be kept off a host that gets its own driver."""
        hold = self._operator.driver_labels.hold
        if not hold or self._context.is_first_install:
            return None
        step = LabelNodes(hold, [f"keep the operator's pods off {names(list(hold))} for now"])
        return {**only(step), "before_hosts": [step]}

    def _installing(self, expected: list[str]) -> Iterator[Step[Result]]:
        operator, context = self._operator, self._context
        steps = [*operator.installer.steps(), *operator.handover.steps]
        yield from steps
        lacks_labels = not all(node["has_gpu"] for node in context.own_nodes)
        if context.is_ours and at(operator.installer.values, "nfd.enabled") and lacks_labels:
            for helm in (step for step in steps if isinstance(step, HelmUpgrade)):
                release = f"app.kubernetes.io/instance={helm.chart['release_name']}"
                selectors = ["app.kubernetes.io/name=node-feature-discovery", release, "role=worker"]
                yield WaitForDaemonSets(self._namespace, selectors, expected, self._timeout)
        if any(isinstance(step, WaitForOperator) for step in steps):
            yield WaitForLabel(self._namespace, self._timeout, PRESENT, expected, context.observed.has_unseen_nodes)
        if operator.postpones_move and (serving := [name for name in expected if name in context.serving]):
            yield WaitForGpus(self._namespace, serving, self._timeout)

    def _releasing(self) -> Iterator[Step[Result]]:
        if release := self._operator.driver_labels.release:
            yield WaitForLabel(self._namespace, self._timeout, PRESENT, list(release))
            yield LabelNodes(release)

    def _proving(self, wait_for: list[str], prove: dict[str, str]) -> Iterator[Step[Result]]:
        planned = self._operator.layouts
        if wait_for:
            resources = {name: counts for name, counts in planned.resources.items() if name in wait_for}
            yield WaitForGpus(self._namespace, wait_for, self._timeout, resources, rollouts=True)
        pods = RunTestPods(self._namespace, list(prove), prove, self._context.settings["gpu_operator_test_image"])
        if planned.unknown:
            summary = [f"learn the GPUs of {names(planned.unknown)}, then divide them"]
            yield WaitForLabel(self._namespace, self._timeout, layouts.PRODUCT, planned.unknown, summary=summary)
            yield PlanAgain([pods] if prove else [])
        elif prove:
            yield pods

    def _dead_ends(self, planned: ClusterPlan, *, is_installing: bool) -> Iterator[Finding]:
        lines = described(planned["steps"])
        if lines in planned["rounds"] and any(isinstance(step, PlanAgain) for step in planned["steps"]):
            cause = "The tasks succeeded, but the cluster still lacks what they were to bring."
            yield refusal(Code.CHANGE_NOT_EFFECTIVE, cause, "Look for another tool that undoes them.", lines)
        if not is_installing and not self._context.members:
            remedy = "Check that Node Feature Discovery runs on the GPU nodes; gpuready.nvidia.doctor tells."
            yield refusal(Code.NFD_LABELS_MISSING, "No node of this run is known to have an NVIDIA GPU.", remedy)

    def plan(self, fingerprints: dict[str, str], *, changes_drivers: bool) -> tuple[ClusterPlan | None, list[Finding]]:
        operator, context, expected = self._operator, self._context, list(fingerprints)
        if "operator" in context.observed.scope.skipped:
            return self._only_holding() if changes_drivers else None, []
        if not fingerprints and not context.observed.has_unseen_nodes:
            return None, []
        installer, labels = operator.installer, operator.driver_labels
        is_installing = installer.is_due or operator.postpones_move
        reinstall = toolkit_repair.plan(context)
        repair = repairs.plan(context, {name for name in expected if not operator.layouts.changes(name)})
        first = [
            *repairs.leftover(context).steps,
            *operator.prerequisites.steps,
            *operator.layouts.planned.steps,
            *operator.air_gap.steps,
            *driver_pull.steps(operator),
            *labels.steps,
            *(self._installing(expected) if is_installing else operator.handover.steps),
        ]
        on_nodes = [*self._releasing(), *operator.driver_versions.steps, *operator.pools.steps, *reinstall.steps]
        dividing = operator.layouts.steps(expected)

        reaches_all = installer.is_due or operator.pools.steps or operator.handover.steps or context.observed.earlier
        unsettled = {*_unsettled(operator, fingerprints), *toolkit_repair.nodes(reinstall)}
        unproven = [name for name in expected if reaches_all or name in unsettled]
        prove = {"auto": unproven, "always": expected, "never": []}[context.settings["gpu_operator_test"]]
        has_changes = operator.layouts.unknown or described([*first, *on_nodes, *dividing])
        wait_for = expected if unproven or has_changes else []
        rest = [
            *on_nodes,
            *repair.steps,
            *dividing,
            *self._proving(wait_for, {name: fingerprints[name] for name in prove}),
        ]
        rest += [] if expected else [Effect(["find the GPU nodes, wait for their GPUs, and prove them"])]
        steps = [*first, PlanAgain([*installer.later(), *rest])] if is_installing else [*first, *rest]
        planned: ClusterPlan = {
            "steps": steps if described(steps) else [],
            "before_hosts": [LabelNodes(labels.hold)] if labels.hold and not context.is_first_install else [],
            "wait_for": wait_for,
            "prove": prove,
            "chart": installer.chart() if installer.is_due or context.settings["gpuready_mirror_list"] else None,
            "is_first_install": context.is_first_install,
            "in_service": context.in_service,
            "rounds": _rounds(context.observed),
        }
        return planned, [*reinstall.findings, *repair.findings, *self._dead_ends(planned, is_installing=is_installing)]
