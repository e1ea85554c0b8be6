"""One host's plan, from the shares of its roles."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from dataclasses import asdict

from ...module_utils._diagnosis.finding import Finding, error, errors
from ...module_utils._host.snapshot import Host
from . import driver, runtime, toolkit
from .model import HostPlan, Member, Owners, Part

# A role that is used alone doesn't do another's work, but it can't go on without it.
_PREREQUISITES = {"runtime": {"toolkit"}, "operator": {"driver", "toolkit", "runtime"}}
_ROLES = {"driver": "nvidia_driver", "toolkit": "nvidia_container_toolkit", "runtime": "nvidia_runtime"}


def fingerprint(host: Host) -> str:
    """Changes when something happens on the host that could cost a pod its GPU."""
    containerd = host["containerd"]
    daemon = containerd and [containerd["invocation"], containerd["loaded"]]
    facts = [host["machine"]["boot_id"], host["gpus"], host["driver"]["version"], host["toolkit"], daemon]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _has_operators_toolkit(host: Host) -> bool:
    loaded = host["containerd"] and host["containerd"]["loaded"]
    handler = loaded["handlers"].get("nvidia", "") if loaded else ""
    return host["driver"]["origin"] == "operator" or handler.startswith("/usr/local/nvidia/")


def _shares(member: Member, host: Host, owners: Owners, node: str | None) -> dict[str, Part]:
    shares = {"driver": driver.plan(member.name, host, member.settings, owners)}
    if node is None and owners.toolkit == "host" and _has_operators_toolkit(host):
        cause = "A GPU Operator supplies this host's toolkit, and this run doesn't see its cluster."
        remedy = "Run gpuready.nvidia.site with gpuready_kubeconfig or gpuready_control_plane."
        shares["toolkit"] = Part(findings=[error("owner-conflict", member.name, cause=cause, remedy=remedy)])
    elif owners.toolkit == "host":
        shares["toolkit"] = toolkit.plan(member.name, host, member.settings)
        in_cluster = node is not None or host["kubernetes"]["is_node"]
        shares["runtime"] = runtime.plan(member.name, host, member.settings, owners.cdi, in_cluster=in_cluster)
    return shares


def _concerns(found: Finding, parts: Collection[str]) -> bool:
    part = "runtime" if found["code"].startswith("containerd-") else "driver"
    return found["severity"] != "error" or part in parts


def plan(member: Member, owners: Owners, node: str | None, parts: Collection[str]) -> tuple[HostPlan, list[Finding]]:
    shares: dict[str, Part] = {}
    findings = (
        member.findings if member.snapshot is None else [each for each in member.findings if each["severity"] == "info"]
    )
    if member.snapshot and member.has_gpu:
        needed = {*parts, *(each for part in parts for each in _PREREQUISITES.get(part, ()))}
        shares = {
            part: share for part, share in _shares(member, member.snapshot, owners, node).items() if part in needed
        }
        findings = [each for each in member.findings if _concerns(each, needed)]
    for part, share in shares.items():
        findings = [*findings, *share.findings]
        if share.steps and part not in parts:
            cause, remedy = (
                f"The host's {part} isn't ready.",
                f"Run the role {_ROLES[part]} first, or gpuready.nvidia.site.",
            )
            findings.append(error("host-not-prepared", member.name, cause=cause, remedy=remedy, evidence=share.steps))

    refusals = list(dict.fromkeys(each["code"] for each in errors(findings)))
    shares = {} if refusals else shares
    steps = [step for share in shares.values() for step in share.steps]
    work = {part: share.work for part, share in shares.items() if share.work}
    planned: HostPlan = {
        "has_gpu": member.has_gpu,
        "node": node,
        "steps": steps,
        "refusals": refusals,
        "work": work,
        "owners": asdict(owners),
        "parts": list(parts),
    }
    return planned, findings
