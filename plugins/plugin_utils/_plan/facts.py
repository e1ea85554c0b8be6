"""The facts that variables written for NVIDIA's own role refer to. No play here spends time on gathering them."""

from __future__ import annotations

from typing import Any

from ...module_utils._host.snapshot import Host
from .driver.systems import ARCHITECTURES, system_of

_NAMES = {
    "ubuntu": "Ubuntu",
    "debian": "Debian",
    "rhel": "RedHat",
    "rocky": "Rocky",
    "almalinux": "AlmaLinux",
    "sles": "SLES",
    "amzn": "Amazon",
}
_FAMILIES = {"apt": "Debian", "dnf": "RedHat", "zypper": "Suse"}


def with_facts(variables: dict[str, Any], host: Host) -> dict[str, Any]:
    machine, system = host["machine"], system_of(host["machine"])
    facts = {
        "distribution": _NAMES.get(machine["os"], machine["os"]),
        "distribution_version": machine["os_version"],
        "distribution_major_version": machine["os_version"].partition(".")[0],
        "distribution_release": machine["os_codename"],
        "os_family": _FAMILIES.get(host["packages"]["manager"] or "", ""),
        "architecture": machine["architecture"],
        "kernel": host["kernels"]["running"]["release"] if host["kernels"]["running"] else "",
    }
    directory = f"{system.directory}/{ARCHITECTURES[machine['architecture']]}" if system else "unknown"
    return {
        **{f"ansible_{name}": value for name, value in facts.items()},
        **variables,
        "ansible_facts": {**facts, **(variables.get("ansible_facts") or {})},
        "_ubuntu_repo_dir": directory,
        "_rhel_repo_dir": directory,
    }
