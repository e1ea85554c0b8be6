"""The driver's share of a host's plan."""

from __future__ import annotations

from ...module_utils._diagnosis.finding import error
from ...module_utils._host.snapshot import Host
from .model import Owners, Part
from .settings import Settings


def plan(name: str, host: Host, settings: Settings, owners: Owners) -> Part:
    driver, asked = host["driver"], settings["gpuready_driver_owner"]
    has_own = driver["state"] != "absent" and driver["origin"] != "operator"
    if has_own and asked == "operator":
        cause = f"gpuready_driver_owner is operator, but the host has its own driver, {driver['version']}."
        remedy = "Leave gpuready_driver_owner at auto, or remove that driver and reboot."
        return Part(findings=[error("driver-preinstalled-conflict", name, cause=cause, remedy=remedy)])
    if driver["origin"] == "operator" and asked == "host":
        cause = "gpuready_driver_owner is host, but the operator's container supplies the driver."
        return Part(
            findings=[error("owner-conflict", name, cause=cause, remedy="Leave gpuready_driver_owner at auto.")]
        )
    if driver["state"] != "absent" or (owners.operator_has_driver and asked != "host"):
        return Part()
    cause = "The host has a GPU and no driver."
    return Part(findings=[error("host-driver-not-found", name, cause=cause, remedy="Install a driver, and run again.")])
