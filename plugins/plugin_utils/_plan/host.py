"""One host's plan, from the shares of its roles."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Collection
from dataclasses import asdict

from ...module_utils._diagnosis.finding import Failure, Finding, error, errors
from ...module_utils._host.snapshot import Host
from . import runtime, toolkit
from .driver import share as driver
from .model import HostPlan, Member, Owners, Part

# A role that is used alone doesn't do another's work, but it can't go on without it.
_PREREQUISITES = {"runtime": {"toolkit"}, "operator": {"driver", "toolkit", "runtime"}}
_ROLES = {"driver": "nvidia_driver", "toolkit": "nvidia_container_toolkit", "runtime": "nvidia_runtime"}


def fingerprint(host: Host) -> str:
    """Changes when something happens on the host that could cost a pod its GPU."""
    containerd, found = host["containerd"], host["toolkit"]
    gpus = [[gpu["address"], gpu["device_id"], gpu["bound_driver"], gpu["mig"]] for gpu in host["gpus"]]
    facts = [
        host["machine"]["boot_id"],
        gpus,
        host["driver"]["version"],
        found["packages"],
        found["ctk_path"],
        found["config"],
    ]
    daemon = containerd and [containerd["invocation"], containerd["loaded"]]
    return hashlib.sha256(json.dumps([facts, daemon], sort_keys=True).encode()).hexdigest()[:16]


def _has_operators_toolkit(host: Host) -> bool:
    loaded = host["containerd"] and host["containerd"]["loaded"]
    handler = loaded["handlers"].get("nvidia", "") if loaded else ""
    return host["driver"]["origin"] == "operator" or handler.startswith("/usr/local/nvidia/")


def _or_refusal(decide: Callable[[], Part]) -> Part:
    try:
        return decide()
    except Failure as refusal:
        return Part(findings=refusal.findings)


def _shares(member: Member, host: Host, owners: Owners, node: str | None, needed: set[str]) -> dict[str, Part]:
    name, settings = member.name, member.settings
    shares = {"driver": _or_refusal(lambda: driver.plan(member, host, owners))} if "driver" in needed else {}
    if owners.toolkit == "operator" or "toolkit" not in needed:
        return shares
    if node is None and _has_operators_toolkit(host):
        cause = "A GPU Operator supplies this host's toolkit, and this run doesn't see its cluster."
        remedy = "Run gpuready.nvidia.site with gpuready_kubeconfig or gpuready_control_plane."
        return {**shares, "toolkit": Part(findings=[error("owner-conflict", name, cause=cause, remedy=remedy)])}
    will_run = (work := shares.get("driver", Part()).work) is not None and (work["load"] or work["reboot"])
    runs = will_run or (host["driver"]["smi"]["status"] == 0 and host["driver"]["origin"] != "operator")
    shares["toolkit"] = _or_refusal(lambda: toolkit.plan(name, host, settings, owners, driver_runs=runs))
    if "runtime" in needed:
        in_cluster = node is not None or host["kubernetes"]["is_node"]
        shares["runtime"] = runtime.plan(name, host, settings, owners.cdi, in_cluster=in_cluster)
    return shares


def _standing(member: Member, shares: dict[str, Part], needed: set[str]) -> list[Finding]:
    """The probe's findings that this run has to mind."""
    if member.snapshot is None:
        return member.findings
    if not member.has_gpu:
        return [each for each in member.findings if each["severity"] != "error"]
    mended = {code for share in shares.values() for code in share.mends}

    def concerns(found: Finding) -> bool:
        part = "runtime" if found["code"].startswith("containerd-") else "driver"
        return found["code"] not in mended and (found["severity"] != "error" or part in needed)

    return list(filter(concerns, member.findings))


def plan(member: Member, owners: Owners, node: str | None, parts: Collection[str]) -> tuple[HostPlan, list[Finding]]:
    needed = {*parts, *(each for part in parts for each in _PREREQUISITES.get(part, ()))}
    shares = _shares(member, member.snapshot, owners, node, needed) if member.snapshot and member.has_gpu else {}
    findings = [*_standing(member, shares, needed), *(each for share in shares.values() for each in share.findings)]
    for part, share in shares.items():
        if part not in parts and share.steps and not share.is_optional:
            cause = f"The host's {part} isn't ready."
            remedy = f"Run the role {_ROLES[part]} first, or gpuready.nvidia.site."
            findings.append(error("host-not-prepared", member.name, cause=cause, remedy=remedy, evidence=share.steps))

    refusals = list(dict.fromkeys(each["code"] for each in errors(findings)))
    own = {part: share for part, share in shares.items() if part in parts and not refusals}
    planned: HostPlan = {
        "has_gpu": member.has_gpu,
        "node": node,
        "steps": [step for share in own.values() for step in share.steps],
        "refusals": refusals,
        "reboot_due": not refusals and any(share.reboot_due for share in shares.values()),
        "work": {part: share.work for part, share in own.items() if share.work},
        "owners": asdict(owners),
        "parts": list(parts),
    }
    return planned, [each for each in findings if not (refusals and each["code"] == "reboot-due")]
