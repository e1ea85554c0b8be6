"""The operator's Helm release: its version, its values, and what stands in its way."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...module_utils._cluster.objects import field
from ...module_utils._cluster.summary import Summary
from ...module_utils._diagnosis.finding import Finding, error, warning
from ...module_utils._versions import numbers
from .._data import deep_merge, leaves
from . import ownership, releases, toolkit_env
from .model import Member, Observed

# Stored in the release. It tells ours, whose values are all in the inventory, from one that someone else tends.
_OUR_MARK = {"gpuready": {"format": 1}}


def is_local(chart: str) -> bool:
    return chart.startswith(("/", "~", "."))


def _contradicts(values: dict[str, Any], path: tuple[str, str], required: Any) -> bool:
    """An empty value does too: Helm drops it, and the operator takes a missing switch for on."""
    section = values.get(path[0], {})
    return not isinstance(section, dict) or section.get(path[1], required) != required


def _refusal(code: str, cause: str, remedy: str) -> Finding:
    return error(code, "cluster", cause=cause, remedy=remedy)


class OperatorPlan:
    def __init__(self, observed: Observed, cluster: Summary, members: dict[str, Member]) -> None:
        self._settings, self._cluster, self._release = observed.settings, cluster, observed.release
        self._is_partial = observed.is_partial
        self._local_version = observed.chart_version
        self._may_disrupt = all(each.settings["gpuready_allow_disruption"] for each in observed.members if each.has_gpu)
        self._existing = cluster["operator"]
        self._user_values = self._settings["gpu_operator_values"]
        asked = self._settings["gpu_operator_version"]
        self._asked = asked and f"v{asked.removeprefix('v')}"
        self._installed = self._release["version"] if self._release else field(self._existing, "version")
        newest = releases.newest_for(cluster["kubernetes_version"])
        self.version: str = self._installed or self._local_version or self._asked or newest or ""
        self.namespace: str = field(self._existing, "namespace") or self._settings["gpu_operator_namespace"]
        self.release_name: str = field(self._existing, "release") or self._settings["gpu_operator_release_name"]
        self.is_ours = "gpuready" in self._release["values"] if self._release else not self._existing
        self.owners = ownership.decide(observed, cluster, members, self.version)
        runtimes = {name: each.snapshot["runtime"] for name, each in members.items() if each.snapshot}
        self._toolkit_needs = [
            toolkit_env.needs(node, runtimes.get(node["name"]), self.version)
            for node in (ownership.gpu_nodes(cluster, members) if self.owners.toolkit == "operator" else [])
        ]
        self.values = self._values()
        by_mounts = "volume-mounts" in str(field(self.values, "devicePlugin", "env"))
        self.owners = replace(self.owners, plugin_uses_variable=not self.owners.cdi and not by_mounts)

    def _toolkit_env(self, current: dict[str, Any]) -> list[dict[str, Any]]:
        """A running toolkit keeps its paths: a change restarts the runtime of every node."""
        derived = toolkit_env.agreed(self._toolkit_needs)
        entries = {name: {"name": name, "value": value} for name, value in derived.items()}
        if self._existing:
            stored = toolkit_env.by_name(field(current, "toolkit", "env"))
            entries = {name: each for name, each in stored.items() if self._is_partial or name in toolkit_env.NAMES}
        return list({**entries, **toolkit_env.by_name(field(self._user_values, "toolkit", "env"))}.values())

    def _values(self) -> dict[str, Any]:
        current = self._release["values"] if self._release else {}
        if not self.is_ours:
            return deep_merge(current, self._user_values)
        switches = {
            "driver": self.owners.operator_has_driver,
            "toolkit": self.owners.toolkit == "operator",
            "cdi": self.owners.cdi,
            "nfd": field(current, "nfd", "enabled", default=not self._cluster["has_nfd"]),
        }
        derived = {name: {"enabled": on} for name, on in switches.items()}
        # Values may be set on hosts that --limit leaves out, so only a run on the whole inventory removes any.
        values = deep_merge(current if self._is_partial else {}, derived, self._user_values, _OUR_MARK)
        env = self._toolkit_env(current) if self.owners.toolkit == "operator" else []
        return deep_merge(values, {"toolkit": {"env": env}}) if env else values

    @property
    def runs_helm(self) -> bool:
        if not self._release:
            return not self._existing
        return (self.is_ours and self._release["status"] != "deployed") or self._release["values"] != self.values

    def helm_step(self) -> str:
        """Values are named, not shown: one may be a proxy's password."""
        current = dict(leaves(self._release["values"])) if self._release else {}
        wanted = dict(leaves(self.values))
        changed = [
            name
            for name in {**current, **wanted}
            if current.get(name) != wanted.get(name) and name != "gpuready.format"
        ]
        shown = [
            f"{name}={str(wanted[name]).lower()}" if isinstance(wanted.get(name), bool) else name for name in changed
        ]
        verb = "change the values of" if self._existing else "install"
        return f"{verb} GPU Operator {self.version} in namespace {self.namespace}" + (
            f" ({', '.join(shown)})" if shown else ""
        )

    def helm_arguments(self) -> dict[str, Any]:
        chart = self._settings["gpu_operator_chart"]
        is_bare_name = re.fullmatch(r"[\w-]+", chart)
        return {
            "release_name": self.release_name,
            "release_values": self.values,
            "chart_ref": chart,
            "chart_repo_url": self._settings["gpu_operator_chart_repository"] if is_bare_name else None,
            "chart_version": None if is_local(chart) else self.version,
        }

    def _version_findings(self) -> Iterator[Finding]:
        if not self.version and not self._existing:
            cause = f"No known GPU Operator supports Kubernetes {self._cluster['kubernetes_version']}."
            yield _refusal("kubernetes-unsupported", cause, "Name a version that does as gpu_operator_version.")
        others = {
            each for each in (self._asked, self._local_version) if each and numbers(each) != numbers(self.version)
        }
        if others and self.version:
            origin = "installed operator" if self._installed else "local chart"
            cause = f"The {origin} is {self.version}, not {' or '.join(sorted(others))}, and site changes no version."
            remedy = "Make gpu_operator_version and gpu_operator_chart agree with it, or upgrade it with Helm."
            yield (error if self.runs_helm else warning)(
                "operator-version-differs", "cluster", cause=cause, remedy=remedy
            )
        yield from releases.below_floor(self.version)

    def _disrupts(self) -> bool:
        if not self._existing or not self.runs_helm:
            return False
        return self._existing["driver"] or self._existing["toolkit"] or self._existing["cdi"] != self.owners.cdi

    def _release_findings(self) -> Iterator[Finding]:
        release, helm = self._release, f"{self.release_name} --namespace {self.namespace}"
        if release and release["status"] not in ("deployed", "failed"):
            cause = f"The Helm release is {release['status']}: another run is at work on it, or one was interrupted."
            remedy = f"If none is, run `helm rollback {helm}`, or after a first install `helm uninstall {helm}`."
            yield _refusal("helm-release-conflict", cause, remedy)
        elif release and not self._existing and (release["status"] == "deployed" or not self.is_ours):
            cause = f"There is a Helm release of {release['chart']} under this name, but no ClusterPolicy."
            yield _refusal(
                "helm-release-conflict", cause, f"Restore the ClusterPolicy, or run `helm uninstall {helm}`."
            )
        elif self._existing and not release and self._user_values:
            cause = "The operator wasn't installed by Helm, so gpu_operator_values can't reach it."
            yield _refusal("helm-release-conflict", cause, "Set the values in the tool that installed it.")
        elif release and self.runs_helm and not self.is_ours and release["chart"] != "gpu-operator":
            cause = f"The operator is part of the chart {release['chart']}, which an upgrade would replace."
            yield _refusal("helm-release-conflict", cause, "Set the values in that chart's release.")
        elif self._disrupts() and not self._may_disrupt:
            cause = "The new values can restart the operator's driver or toolkit, or change how pods get their GPUs."
            yield _refusal("driver-in-use", cause, "Set gpuready_allow_disruption for every GPU host.")

    def _owner_findings(self) -> Iterator[Finding]:
        if self._settings["gpuready_toolkit_owner"] not in ("auto", self.owners.toolkit):
            cause = f"The toolkit is the {self.owners.toolkit}'s in this cluster, and site changes no owner."
            yield _refusal("owner-conflict", cause, "Leave gpuready_toolkit_owner at auto.")
        fixed: dict[tuple[str, str], Any] = {
            ("driver", "enabled"): self.owners.operator_has_driver,
            ("toolkit", "enabled"): self.owners.toolkit == "operator",
        }
        if self.owners.toolkit == "host":
            fixed["operator", "runtimeClass"] = field(self._existing, "runtime_class", default="nvidia")
        for path, value in fixed.items():
            if _contradicts(self._user_values, path, value):
                cause = (
                    f"gpu_operator_values sets {'.'.join(path)}, which must be {str(value).lower()} for these nodes."
                )
                yield _refusal("owner-conflict", cause, "Remove that value.")
        handler = self._cluster["runtime_classes"].get("nvidia", "nvidia")
        if handler != "nvidia" and not self._existing:
            cause = f"RuntimeClass nvidia has the handler {handler}, which the operator would try, and fail, to change."
            yield _refusal("runtimeclass-immutable", cause, "Delete the RuntimeClass. Running pods aren't affected.")

    def _toolkit_findings(self) -> Iterator[Finding]:
        if self.owners.toolkit == "host":
            return
        if self.runs_helm:
            yield from toolkit_env.harmful(field(self._user_values, "toolkit", "env"), self._toolkit_needs)
        if not self._existing:
            yield from toolkit_env.conflicts(self._toolkit_needs, self.version)
        elif not self.runs_helm:
            yield from toolkit_env.misdirected(self._existing["toolkit_socket"], self._toolkit_needs)

    def _usage_findings(self) -> Iterator[Finding]:
        # Where nothing regenerates the config, the operator's toolkit makes its handler the default itself.
        is_bundled = any(each.is_discovered for each in self._toolkit_needs)
        if not self.owners.cdi and (self.owners.toolkit == "host" or is_bundled):
            cause = "CDI is off in this cluster, so a pod gets its GPU only through the nvidia handler."
            remedy = "Give GPU pods `runtimeClassName: nvidia`, or make that the default handler."
            yield warning("runtime-class-needed", "cluster", cause=cause, remedy=remedy)

    def findings(self) -> list[Finding]:
        return [
            *self._release_findings(),
            *self._owner_findings(),
            *self._toolkit_findings(),
            *self._version_findings(),
            *self._usage_findings(),
        ]
