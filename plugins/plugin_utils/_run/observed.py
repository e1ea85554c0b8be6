"""Gathering the hosts' states into the one value that a plan is made from."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ...module_utils._core.codes import Code
from ...module_utils._core.findings import error
from .._plan import settings
from .._plan.membership import without_aliases
from .._plan.model import CONTROLLER, Member, Observed, Scope
from .state import HostState


def address_of(variables: Mapping[str, Any], host: str) -> str:
    return str(variables["hostvars"][host].get("ansible_host") or host)


def member(host: HostState) -> Member:
    given = settings.with_defaults(host.given)
    if not given["gpuready_host_access"]:
        return Member(host.name, given, None, is_node_only=True)
    remedy = "Fix what the task that examines it has printed."
    unexamined = error(Code.PROBE_FAILED, host.name, cause="The host couldn't be examined.", remedy=remedy)
    findings = host.findings if host.snapshot else host.findings or [unexamined]
    return Member(host.name, given, host.snapshot, findings, host.is_controller)


def of_hosts(hosts: list[HostState], inventory: Collection[str], scope: Scope) -> tuple[Observed, dict[str, str]]:
    """With the first name of each machine that has several, by its others."""
    agreed, disagreements = settings.for_the_whole_run({host.name: host.given for host in hosts})
    members, aliases, duplicates = without_aliases([member(host) for host in hosts])
    is_controller_alone = [(host.name, host.has_gpu) for host in members] == [(CONTROLLER, False)]
    scope = replace(
        scope,
        is_cluster_only=is_controller_alone and set(inventory) <= {CONTROLLER} and bool(agreed["gpuready_kubeconfig"]),
        is_partial=not set(inventory) <= {host.name for host in hosts},
    )
    findings = [*(finding for host in hosts for finding in host.setting_findings), *disagreements, *duplicates]
    return Observed(members, agreed, scope, findings=findings), aliases
