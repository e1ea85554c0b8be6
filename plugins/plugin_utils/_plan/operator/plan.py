"""The operator's plan, from the plans of its subjects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._cluster.summary import Summary
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding
from ....module_utils._core.versions import numbers
from ..._data import at, nested
from .. import host, prerequisites
from ..context import ClusterChanges, refusal
from ..model import Member, Observed, Owners
from ..steps import Effect
from . import (
    air_gap,
    by_helm,
    by_olm,
    by_other_tool,
    config_source,
    driver_labels,
    driver_specs,
    placement,
    releases,
    stack,
    tolerations,
    user_values,
    validator,
)
from .context import OperatorContext
from .driver_versions import DriverVersions
from .installer import Installer
from .isolation import OperatorIsolation
from .layouts import Layouts
from .pools import SWITCH, Pools


def malformed(observed: Observed) -> list[Finding]:
    """No decision can rest on these."""
    settings = observed.settings
    return [
        *user_values.shapes(settings["gpu_operator_values"]),
        *driver_specs.shapes(settings["gpu_operator_drivers"]),
    ]


def _over_stock(context: OperatorContext, ours: dict[str, Any]) -> dict[str, Any]:
    """A copy of the chart's whole values file would else cancel these with its blanks and its own registries."""

    def is_stock(value: Any) -> bool:
        return value in ("", []) or (isinstance(value, str) and value.startswith(tuple(air_gap.ORIGINS.values())))

    return {
        path: value for path, value in ours.items() if not path.endswith(".env") and is_stock(at(context.asked, path))
    }


def _prerequisites(context: OperatorContext) -> ClusterChanges:
    missing = {**prerequisites.for_namespace(context), **prerequisites.runtime_class(context.cluster, context.owners)}
    findings = [*prerequisites.blind_nfd(context), *prerequisites.no_gpu_node(context)]
    return ClusterChanges(steps=prerequisites.creating(missing), findings=findings)


class OperatorPlan:
    def __init__(self, observed: Observed, cluster: Summary, members: dict[str, Member]) -> None:
        is_openshift = bool(observed.installed.get("openshift"))
        context = self.context = OperatorContext(
            observed, cluster, members, (by_olm if is_openshift else by_helm).version(observed)
        )
        self.prerequisites, self.air_gap = _prerequisites(context), air_gap.plan(context)
        self.driver_labels, self.layouts = driver_labels.plan(context), Layouts(context)
        self._stack, self._tolerations, pools = stack.plan(context), tolerations.plan(context), Pools(context)
        self._validator, drivers = validator.plan(context), DriverVersions(context, pools)

        subjects = (self._stack, self.air_gap, self.layouts.planned, self._validator)
        by_subjects = {path: value for subject in subjects for path, value in subject.values.items()}
        self._isolation = OperatorIsolation(context, by_subjects, host.is_refused)
        by_subjects |= self._isolation.values()
        derived = nested({**by_subjects, **pools.values(), **drivers.values(), **placement.values(context)})
        last = {
            **self._tolerations.values,
            **_over_stock(context, {**self.air_gap.values, **self.layouts.planned.values}),
        }
        kind = by_olm.ByOlm if is_openshift else by_other_tool.ByOtherTool if context.other_owner else by_helm.ByHelm
        self.installer: Installer = kind(context, derived, nested(last))
        self.handover = ClusterChanges()
        is_handing_over = context.installed.get("is_handing_over")
        if is_handing_over and not self.installer.is_upgrading:
            self.handover.steps.append(self.installer.settling(["wait until the new operator has taken over"]))
        # The old operator would delete every driver pod on seeing the switch.
        self.postpones_move = (
            pools.is_moving and self.installer.is_due and bool(self.installer.is_upgrading or is_handing_over)
        )
        if self.postpones_move:
            self.installer = kind(context, derived, nested({**last, SWITCH: False}))
            self.handover.steps.append(Effect(["once the drivers have come to rest, switch to NVIDIADrivers"]))
        in_force = at(
            self.installer.values, tolerations.OPERANDS, default=at(context.policy, tolerations.OPERANDS, default=[])
        )
        self.pools = pools.plan(
            in_force, may_differ=self.installer.is_due or any(node["stage"] != "ready" for node in context.own_nodes)
        )
        self.driver_versions = drivers.plan(
            self.installer.values, is_changing=self.installer.is_due or bool(self.pools.steps)
        )
        self.driver_of = drivers.planned
        self.driver_specs = pools.specs if pools.are_wanted else {}

    def owners_of(self, node: str) -> Owners:
        return self._isolation.owners_of(node)

    def _needs_of_the_limited(self) -> Iterator[Finding]:
        """What this run's own nodes can't do without, and would change for the others."""
        changes = self.installer.changes if self.installer.is_withheld else {}
        lacks_toleration = tolerations.OPERANDS in changes and any(
            tolerations.keeps_off(self.context, node) for node in self.context.own_nodes
        )
        needs = {
            "a toleration of their taints": lacks_toleration,
            "new values for their layout": self.layouts.needs_values,
            "a validator that skips its CUDA sample": validator.ENV in changes and validator.is_stuck(self.context),
        }
        if changes and (what := next((need for need, is_needed in needs.items() if is_needed), None)):
            cause = f"These nodes need {what}, which restarts pods on the nodes that --limit leaves out."
            yield refusal(Code.CHANGE_DEFERRED, cause, "Run without --limit.")

    def findings(self) -> list[Finding]:
        context = self.context
        subjects = (self._stack, self.prerequisites, self.air_gap, self.driver_labels, self.pools, self.layouts.planned)
        openshift = at(context.installed, "openshift.version")
        platform = (openshift, "openshift") if openshift else (context.cluster["kubernetes_version"], "kubernetes")
        too_old = []
        if self.installer.is_due and numbers(context.version) and not context.is_at_least(releases.OLDEST_SERIES):
            cause = f"GPU Operator {context.version} is older than the collection can configure."
            too_old = [refusal(Code.OPERATOR_UNSUPPORTED, cause, "Name v24.9.2 or later as gpu_operator_version.")]
        return [
            *self.installer.findings(),
            *too_old,
            *(
                finding
                for subject in (*subjects, self.driver_versions, self._validator)
                for finding in subject.findings
            ),
            *(releases.untested(context.version, *platform) if self.installer.is_due else []),
            *config_source.findings(context, changes_operator=self.installer.is_due or bool(self.pools.steps)),
            *self._isolation.findings(),
            *user_values.findings(context),
            *self._needs_of_the_limited(),
            *releases.below_floor(context.version),
        ]
