"""The operator as a Helm release. Helm alone writes its ClusterPolicy, so that the two never fight over a field."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ....module_utils._core import formats
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding, error, warning
from ....module_utils._core.versions import numbers
from ....module_utils._kube.steps import Result, Step
from ....module_utils._operator.chart import ApplyCrds
from ....module_utils._operator.helm import CHART, RETRY_KEY, Chart
from ....module_utils._operator.release import FailPendingRevision, HelmUpgrade
from ..._data import at, deep_merge, is_within, leaves, nested
from ..model import Observed
from . import policy_values, proxy, releases, value_changes
from .context import MARK, OperatorContext, refusal
from .files import merged
from .installer import Installer, asked_version


def is_local(chart: str) -> bool:
    return chart.startswith(("/", "~", "."))


def version(observed: Observed) -> str:
    """An installed one is kept unless a newer one is asked for."""
    installed, asked = observed.installed_version, asked_version(observed)
    if installed or at(observed.cluster, "operator"):
        return asked if asked and installed and numbers(asked) > numbers(installed) else installed or ""
    supported = releases.supported_on(at(observed.cluster, "kubernetes_version"))
    return observed.installed.get("chart_version") or asked or next(iter(supported), "")


class ByHelm(Installer):
    def __init__(self, context: OperatorContext, derived: dict[str, Any], last: dict[str, Any]) -> None:
        self._installed = context.installed_version
        super().__init__(context, derived, last, is_upgrading=context.is_upgrading)

    def _wanted(self, derived: dict[str, Any], last: dict[str, Any]) -> dict[str, Any]:
        context = self.context
        # Values may be set on hosts that --limit leaves out, so only a run on the whole inventory removes any.
        kept = (
            proxy.without_exposed(context.stored, derived)
            if context.observed.scope.is_partial or not context.is_ours
            else {}
        )
        # The chart's default for it has changed, and the nodes' runtimes were set up for the old one.
        pinned = nested({"cdi.enabled": context.owners.cdi}) if self.is_upgrading else {}
        mark = {MARK: formats.HELM_MARK.stamp({})} if context.is_ours else {}
        return deep_merge(merged(kept, pinned, derived, context.asked, mark), last)

    def _differences(self) -> dict[str, Any]:
        stored, wanted = dict(leaves(self.context.stored if self.context.release else {})), dict(leaves(self.values))
        changed = (path for path in {**stored, **wanted} if stored.get(path, ...) != wanted.get(path, ...))
        return {path: wanted.get(path) for path in changed}

    def _is_due(self) -> bool:
        release = self.context.release
        if not release:
            return not self.context.existing
        has_failed = release["status"] != "deployed" and bool(
            self.context.is_ours or self.context.asked or asked_version(self.context.observed)
        )
        return has_failed or self.is_upgrading or bool(self.changes)

    def chart(self) -> Chart:
        context = self.context
        reference = context.settings["gpu_operator_chart"]
        return {
            "release_name": at(context.release, "name") or context.settings["gpu_operator_release_name"],
            "release_namespace": context.namespace,
            "release_values": self.values,
            "chart_ref": reference,
            "chart_repo_url": context.settings["gpu_operator_chart_repository"]
            if re.fullmatch(r"[\w-]+", reference)
            else None,
            "chart_version": None if is_local(reference) else context.version,
            "kubernetes_version": context.cluster["kubernetes_version"],
        }

    def _edits(self) -> list[str]:
        sent = at(self.context.release, "policy")
        return list(policy_values.edited(sent, self.context.policy)) if sent else []

    def _claimed(self) -> dict[str, Any]:
        return dict(leaves(policy_values.as_spec(self.context.asked)))

    def _reverted(self) -> list[str]:
        claimed, live = self._claimed(), dict(leaves(self.context.policy))
        return [path for path in self._edits() if path in claimed and not is_within(claimed[path], live[path])]

    def _upgrade(self) -> HelmUpgrade:
        context, release = self.context, self.context.release
        retry = {RETRY_KEY: release["revision"]} if release and release["status"] != "deployed" else {}
        takes_back = (
            set() < set(self._edits()) <= set(self._claimed()) and context.installed.get("helm_version", 3) >= 4
        )
        verb = "change the values of GPU Operator" if context.existing else "install GPU Operator"
        verb = f"upgrade GPU Operator {self._installed} to" if self.is_upgrading else verb
        before = (release["deployed_values"] if release else None) or {}
        summary = [
            f"{verb} {context.version} in namespace {context.namespace}",
            *value_changes.lines(before, self.values, "(the chart's)"),
        ]
        return HelmUpgrade({**self.chart(), "release_values": {**self.values, **retry}}, takes_back, summary)

    def steps(self) -> list[Step[Result]]:
        if not self.is_due:
            return []
        steps: list[Step[Result]] = [ApplyCrds(self.chart()), self._upgrade(), self.settling()]
        if (release := self.context.release) and release["status"].startswith("pending"):
            steps.insert(0, FailPendingRevision(release["name"], release["namespace"], release["revision"]))
        return steps

    def _version_findings(self) -> Iterator[Finding]:
        context = self.context
        if not context.version and not context.existing:
            cause = f"No known GPU Operator supports Kubernetes {context.cluster['kubernetes_version']}."
            yield refusal(Code.KUBERNETES_UNSUPPORTED, cause, "Name a version that does as gpu_operator_version.")
        asked, local = asked_version(context.observed), context.installed.get("chart_version")
        if context.version and local and numbers(local) != numbers(context.version):
            cause = f"The local chart is {local}, and the operator is to be {context.version}."
            remedy = "Name the chart of that version, or set gpu_operator_version to upgrade."
            yield (error if self.is_due else warning)(
                Code.OPERATOR_VERSION_DIFFERS, "cluster", cause=cause, remedy=remedy
            )
        if context.version and asked and numbers(asked) != numbers(context.version):
            cause = f"gpu_operator_version is {asked}, but the {'installed operator' if self._installed else 'local chart'} is {context.version}."
            remedy = "Make them agree. An operator is never moved to an older version."
            yield (error if self.is_due else warning)(
                Code.OPERATOR_VERSION_DIFFERS, "cluster", cause=cause, remedy=remedy
            )

    def _conflict(self) -> tuple[str, str] | None:
        context, release = self.context, self.context.release
        helm = f"{at(release, 'name')} --namespace {context.namespace}"
        if others := context.installed.get("other_releases"):
            return f"There are other releases of the chart: {', '.join(others)}.", "Uninstall all but one."
        if release and context.is_ours and release["status"] == "uninstalling":
            return (
                "The removal of the Helm release was interrupted.",
                "Run gpuready.nvidia.uninstall, which finishes it.",
            )
        # One of ours that is pending while nobody holds the lock is left from a run that was killed.
        is_left_over = release and context.is_ours and release["status"].startswith("pending")
        if release and release["status"] not in ("deployed", "failed") and not is_left_over:
            cause = f"The Helm release is {release['status']}: another run is at work on it, or one was interrupted."
            return cause, f"If none is, run `helm rollback {helm}`, or after a first install `helm uninstall {helm}`."
        if release and not context.existing and (release["status"] == "deployed" or not context.is_ours):
            return (
                f"There is a Helm release of {release['chart']}, but no ClusterPolicy.",
                f"Restore the ClusterPolicy, or run `helm uninstall {helm}`.",
            )
        if context.existing and not release and (self._unmet() or self.is_upgrading):
            return (
                f"The operator wasn't installed by Helm, so it can't be given {', '.join(self._unmet()[:5]) or context.version}.",
                "Set that in the tool that installed it.",
            )
        if release and self.is_due and release["chart"] != CHART:
            return (
                f"The operator is part of the chart {release['chart']}, which an upgrade would replace.",
                "Set the values in that chart's release.",
            )
        return None

    def _unmet(self) -> list[str]:
        live = dict(leaves(self.context.policy))
        wanted = leaves(policy_values.as_spec(self.values))
        return [path for path, value in wanted if not is_within(value, live.get(path))]

    def _policy_findings(self) -> Iterator[Finding]:
        context, sent = self.context, at(self.context.release, "policy")
        if not sent or not context.policy or at(context.release, "status") != "deployed":
            return
        if not self.is_due and (overridden := self._reverted()):
            cause = "These values of yours aren't in force, as the ClusterPolicy's fields were changed directly."
            yield warning(
                Code.CLUSTERPOLICY_EDITED,
                "cluster",
                cause=cause,
                remedy="Undo the edit, or change your value.",
                evidence=overridden[:10],
            )
        if self.is_due and (edits := [path for path in self._edits() if path not in self._claimed()]):
            cause = "These fields of the ClusterPolicy were changed behind Helm's back, and an upgrade would undo them or fail."
            yield refusal(
                Code.CLUSTERPOLICY_EDITED, cause, "Give each the value that you want in gpu_operator_values.", edits
            )
        if not self.is_due and (lost := policy_values.dropped(sent, context.policy)):
            cause = "The ClusterPolicy lacks fields that Helm sent, so they have no effect."
            remedy = "Check them against the CRD of this version. Helm never upgrades a CRD."
            yield (error if context.observed.has_just_run_helm else warning)(
                Code.CRD_STALE, "cluster", cause=cause, remedy=remedy, evidence=lost[:10]
            )

    def findings(self) -> list[Finding]:
        conflict = self._conflict()
        own = [refusal(Code.HELM_RELEASE_CONFLICT, *conflict)] if conflict else list(self.consent())
        return [*own, *self._policy_findings(), *self._version_findings()]
