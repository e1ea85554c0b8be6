"""Why a host's driver doesn't work. Each rule returns a finding or None, and causes come before symptoms."""

from __future__ import annotations

from .._host.driver import SMI_SECONDS
from .._host.snapshot import Host
from .finding import Finding, error

_IN_TREE_DRIVERS = ("nouveau", "nova", "nova_core", "nova-core", "NovaCore")
_MISMATCH_STATUS = 18


def _in_tree_driver(host: Host, name: str) -> Finding | None:
    taken = [gpu for gpu in host["gpus"] if gpu["bound_driver"] in _IN_TREE_DRIVERS]
    if not taken:
        return None
    return error(
        "nouveau-bound",
        name,
        cause="The kernel's own driver claimed the GPU before NVIDIA's could.",
        remedy="Blacklist nouveau, nova, nova_core and nova_drm, rebuild the initramfs, and reboot.",
        evidence=[f"{gpu['address']} is bound to {gpu['bound_driver']}" for gpu in taken],
    )


def _not_loaded(host: Host, name: str) -> Finding | None:
    if host["driver"]["loaded_version"] or not host["gpus"]:
        return None
    return error(
        "driver-not-loaded",
        name,
        cause=f"Driver {host['driver']['version']} is installed, but its kernel module isn't loaded.",
        remedy="Run `modprobe nvidia`, and read what it and `dmesg` say.",
    )


def _version_mismatch(host: Host, name: str) -> Finding | None:
    driver = host["driver"]
    versions = {driver["loaded_version"], driver["library_version"]} - {None}
    if driver["smi"]["status"] == 0 or (len(versions) < 2 and driver["smi"]["status"] != _MISMATCH_STATUS):
        return None
    return error(
        "driver-library-mismatch",
        name,
        cause="The driver's libraries were replaced while the old kernel module stayed loaded.",
        remedy="Reboot, or stop the GPU's users and reload the modules. If it stays, the packages are of mixed versions.",
        evidence=[f"module {driver['loaded_version']}, library {driver['library_version']}", driver["smi"]["output"]],
    )


def _no_utilities(host: Host, name: str) -> Finding | None:
    driver = host["driver"]
    if driver["smi"]["path"] or driver["origin"] == "operator":
        return None
    return error(
        "host-driver-not-found",
        name,
        cause="The driver has no nvidia-smi, which is how the GPU Operator and the toolkit know a host's driver.",
        remedy=f"Install the utilities of driver {driver['version']}.",
    )


def _smi_fails(host: Host, name: str) -> Finding | None:
    smi = host["driver"]["smi"]
    if not smi["ran"] or smi["status"] == 0:
        return None
    hung = f"nvidia-smi didn't answer in {SMI_SECONDS} seconds, as when a GPU has fallen off the bus."
    return error(
        "gpu-unhealthy",
        name,
        cause=hung if smi["status"] is None else f"nvidia-smi failed with status {smi['status']}.",
        remedy="Look for `NVRM` and `Xid` in `dmesg`. Reboot; if the fault returns, have the GPU checked.",
        evidence=[smi["output"]],
    )


_RULES = (_in_tree_driver, _not_loaded, _version_mismatch, _no_utilities, _smi_fails)


def fault(host: Host, name: str) -> Finding | None:
    """The first thing that is wrong with the driver. Whatever else is wrong follows from it, or can wait."""
    if host["driver"]["state"] == "absent":
        return None
    return next(filter(None, (rule(host, name) for rule in _RULES)), None)
