"""Which machine this is, and what it runs."""

from __future__ import annotations

import os
from typing import TypedDict

from .system import System


class Machine(TypedDict):
    hostname: str
    machine_id: str
    boot_id: str
    os: str
    os_like: list[str]
    os_version: str
    kernel: str


def machine(system: System) -> Machine:
    lines = (system.read("/etc/os-release") or system.read("/usr/lib/os-release")).splitlines()
    release = {name.strip(): value.strip().strip("'\"") for name, _, value in (line.partition("=") for line in lines)}
    return {
        "hostname": os.uname().nodename if system.live else system.read("/etc/hostname"),
        "machine_id": system.read("/etc/machine-id"),
        "boot_id": system.read("/proc/sys/kernel/random/boot_id"),
        "os": release.get("ID", ""),
        "os_like": release.get("ID_LIKE", "").split(),
        "os_version": release.get("VERSION_ID", ""),
        "kernel": system.read("/proc/sys/kernel/osrelease"),
    }
