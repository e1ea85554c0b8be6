"""Plain containerd on a host: what its files say, and what the running daemon has loaded."""

from __future__ import annotations

import re
from typing import TypedDict

from .._containerd import cri, dump
from . import services
from .system import Output, System, run

DEFAULT_CONFIG = "/etc/containerd/config.toml"


class Containerd(TypedDict):
    version: str | None
    executable: str
    config: str
    config_error: str | None
    configured: dump.Runtimes | None
    loaded: dump.Runtimes | None
    nvidia_binary_exists: bool
    restart_spares_containers: bool
    invocation: str  # differs after every restart


def version(executable: str) -> str | None:
    found = re.search(r"\sv?([0-9]+\.[0-9]+\.[0-9]+)", run(executable, "--version").stdout)
    return found.group(1) if found else None


def dump_config(system: System, executable: str, path: str) -> Output:
    # Without a file the daemon runs on its defaults, but containerd 1 refuses to dump them.
    if not system.exists(path):
        return run(executable, "config", "default", timeout=30)
    return run(executable, "--config", path, "config", "dump", timeout=30)


def socket(system: System, unit: dict[str, str], settings: dump.Settings) -> str:
    return services.option(services.command_line(system, unit), "address", "a") or dump.socket(settings)


def containerd(system: System, unit: dict[str, str]) -> Containerd:
    arguments = services.command_line(system, unit)
    executable = system.which(arguments[0] or "containerd") or "containerd"
    config = services.option(arguments, "config", "c") or DEFAULT_CONFIG
    dumped = dump_config(system, executable, config)
    settings = dump.parse(dumped.stdout) if dumped.status == 0 else {}
    configured = dump.runtimes(settings)
    address = socket(system, unit, settings)
    try:
        loaded = cri.loaded_runtimes(address)
    except PermissionError as error:
        system.unread[address], loaded = error.strerror or "", None
    binary = configured["handlers"].get("nvidia") if configured else None
    return {
        "version": version(executable),
        "executable": executable,
        "config": config,
        "config_error": None if dumped.status == 0 else dumped.stderr.strip()[-1000:] or "containerd gave no answer",
        "configured": configured,
        "loaded": loaded,
        "nvidia_binary_exists": bool(binary and system.which(binary)),
        "restart_spares_containers": unit.get("KillMode") in ("process", "none"),
        "invocation": unit.get("InvocationID", ""),
    }
