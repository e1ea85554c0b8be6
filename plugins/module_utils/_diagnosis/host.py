"""All that a host's snapshot shows to be wrong."""

from __future__ import annotations

from collections.abc import Iterator

from .._host.snapshot import Host
from .._versions import numbers
from . import driver
from .finding import Finding, error, finding, warning

TOOLKIT_SECURITY_FLOOR = "1.19.1"


def old_toolkit(version: str | None, name: str) -> Iterator[Finding]:
    if version and numbers(version) < numbers(TOOLKIT_SECURITY_FLOOR):
        yield warning(
            "toolkit-below-security-floor",
            name,
            cause=f"Container Toolkit {version} has published vulnerabilities that {TOOLKIT_SECURITY_FLOOR} fixes.",
            remedy=f"Set nvidia_container_toolkit_version to {TOOLKIT_SECURITY_FLOOR} or later.",
        )


def _passthrough(host: Host, name: str) -> Iterator[Finding]:
    if reserved := [gpu["address"] for gpu in host["gpus"] if gpu["bound_driver"] == "vfio-pci"]:
        yield finding(
            "info",
            "vfio-bound",
            name,
            cause="A GPU is reserved for passthrough to virtual machines, and is left alone.",
            remedy="To use it in containers, unbind it from vfio-pci.",
            evidence=reserved,
        )


def _containerd(host: Host, name: str) -> Iterator[Finding]:
    containerd = host["containerd"]
    if host["gpus"] and containerd and containerd["config_error"]:
        yield error(
            "containerd-config-invalid",
            name,
            cause=f"containerd can't load {containerd['config']}, so it wouldn't survive a restart.",
            remedy="Correct the file.",
            evidence=[containerd["config_error"]],
        )


def _unread(host: Host, name: str) -> Iterator[Finding]:
    if host["unread"]:
        yield warning(
            "evidence-missing",
            name,
            cause="Some of the host couldn't be read, so there may be faults that aren't reported.",
            remedy="Run with become.",
            evidence=[f"{path}: {reason}" for path, reason in list(host["unread"].items())[:20]],
        )


def diagnose(host: Host, name: str) -> list[Finding]:
    return [
        *filter(None, [driver.fault(host, name)]),
        *_containerd(host, name),
        *old_toolkit(host["toolkit"]["version"], name),
        *_passthrough(host, name),
        *_unread(host, name),
    ]


def judged(host: Host) -> Host:
    """The snapshot with its driver's state settled."""
    if driver.fault(host, ""):
        return {**host, "driver": {**host["driver"], "state": "broken"}}
    return host
