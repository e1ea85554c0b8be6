"""Gathering what the role gpu_plan has registered into the one value that a plan is made from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, cast

from ...module_utils._cluster.summary import Summary
from ...module_utils._diagnosis.finding import Finding, error
from ...module_utils._host.snapshot import Host
from .._data import plain
from . import settings
from .model import Member, Observed


def _member(name: str, given: settings.Settings, probe: dict[str, Any]) -> Member:
    merged = {**settings.defaults(), **given}
    if "gpus" in probe:
        return Member(
            name, merged, cast(Host, probe), [cast(Finding, {**each, "subject": name}) for each in probe["findings"]]
        )
    evidence = [probe.get("msg", ""), (probe.get("module_stderr") or probe.get("module_stdout") or "")[-500:]]
    if probe.get("unreachable"):
        remedy = "Check that `ansible HOST -m ping` works."
        return Member(
            name,
            merged,
            None,
            [error("host-unreachable", name, cause="Ansible can't connect.", remedy=remedy, evidence=evidence)],
        )
    remedy = "The host needs Python 3.9 or later, and a way to become root."
    return Member(
        name,
        merged,
        None,
        [error("probe-failed", name, cause="The host couldn't be examined.", remedy=remedy, evidence=evidence)],
    )


def registered(variables: Mapping[str, Any], name: str) -> dict[str, Any]:
    """A task's result. Empty if the task didn't run."""
    result = plain(variables.get(name) or {})
    return {} if result.get("skipped") else cast(dict[str, Any], result)


def address_of(variables: Mapping[str, Any], host: str) -> str:
    return str(variables["hostvars"][host].get("ansible_host") or host)


def hosts(variables: Mapping[str, Any], names: Iterable[str]) -> Observed:
    members, findings, given = [], [], {}
    for name in names:
        own = variables["hostvars"][name]
        checked = registered(own, "__gpu_plan_settings")
        given[name] = checked["given"]
        findings += checked["findings"]
        members.append(_member(name, given[name], registered(own, "__gpu_plan_probe")))
    agreed, disagreements = settings.for_the_whole_run(given)
    return Observed(members, agreed, findings=[*findings, *disagreements])


def _failure(result: dict[str, Any], success: str, task: str) -> list[Finding]:
    if not result or success in result:
        return []
    evidence = [result.get("msg", ""), result.get("module_stderr", "")[-500:]]
    remedy = "Check the host that talks to the cluster: the controller, or gpuready_cluster_delegate."
    return result.get("findings") or [
        error("module-failed", task, cause="It couldn't run.", remedy=remedy, evidence=evidence)
    ]


def everything(variables: Mapping[str, Any], names: Iterable[str]) -> Observed:
    found = hosts(variables, names)
    cluster, helm = registered(variables, "__gpu_plan_cluster"), registered(variables, "__gpu_plan_helm")
    if not registered(variables, "__gpu_plan_access"):
        return found
    if chart := registered(variables, "__gpu_plan_survey")["local_chart"]:
        found.settings["gpu_operator_chart"] = chart
    failures = _failure(cluster, "nodes", "cluster_info") or _failure(helm, "release", "helm")
    summary = cast(Summary, cluster) if "nodes" in cluster else None
    return Observed(
        found.members,
        found.settings,
        summary,
        helm.get("release"),
        helm.get("chart_version"),
        [*found.findings, *failures],
    )
