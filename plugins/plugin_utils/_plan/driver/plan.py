"""The driver's part of a host's plan: keep the one that is there, or install one."""

from __future__ import annotations

from typing import Any

from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Failure, error, errors, warning
from ....module_utils._core.versions import numbers, upstream
from ....module_utils._host.probe import fabric, pci
from ....module_utils._host.probe.snapshot import Host
from ....module_utils._nvidia.hardware import NO_LAST_BRANCH, generation
from .. import consent, repositories
from ..model import Member, Owners, Part
from ..settings import defaults
from . import recipes, repair, startup
from .choice import Choice, caveats, choose, desired_driver
from .systems import system_of

# What the probe finds on a host whose install of ours is under way, and the rest of the install fixes.
_OF_AN_UNLOADED_DRIVER = {Code.NOUVEAU_BOUND, Code.DRIVER_NOT_LOADED}
_OF_HALF_AN_INSTALL = {
    Code.DRIVER_BUILD_FAILED,
    Code.MODULE_MISSING_FOR_KERNEL,
    Code.HOST_DRIVER_NOT_FOUND,
    Code.DRIVER_LIBRARY_MISMATCH,
}


def _check_owner(member: Member, host: Host) -> None:
    driver, asked = host["driver"], member.settings["gpuready_driver_owner"]
    if member.settings["nvidia_driver_package_state"] == "absent":
        cause = "nvidia_driver_package_state is absent, and site removes no driver."
        raise Failure(
            error(
                Code.SETTING_INVALID,
                member.name,
                cause=cause,
                remedy="Leave the host out of gpuready_hosts, or run gpuready.nvidia.uninstall.",
            )
        )
    if driver["state"] != "absent" and driver["origin"] != "operator" and asked == "operator":
        cause = f"gpuready_driver_owner is operator, but the host has its own driver, {driver['version']}."
        remedy = "Leave gpuready_driver_owner at auto, or run gpuready.nvidia.upgrade to change the owner."
        raise Failure(error(Code.DRIVER_PREINSTALLED_CONFLICT, member.name, cause=cause, remedy=remedy))
    if driver["origin"] == "operator" and asked == "host":
        cause = "gpuready_driver_owner is host, but the operator's container supplies the driver."
        remedy = "Leave gpuready_driver_owner at auto, or run gpuready.nvidia.upgrade to change the owner."
        raise Failure(error(Code.OWNER_CONFLICT, member.name, cause=cause, remedy=remedy))


def operator_can_build(host: Host) -> bool:
    system = system_of(host["machine"])
    has_image = bool(system and system.has_driver_image) or host["machine"]["immutable"] == "rhcos"
    # A driver in a container gives the host's desktop no display.
    return has_image and not host["machine"]["secure_boot"] and not recipes.drives_desktop(host)


def suits_the_operator(member: Member) -> bool:
    """Whether a new operator's driver, as it comes, would serve the host as well as packages."""
    host, settings = member.snapshot, member.settings
    if not host or host["driver"]["state"] != "absent" or "driver" in host["installed_by_us"]:
        return False
    if settings["gpuready_driver_owner"] != "auto":
        return bool(settings["gpuready_driver_owner"] == "operator")
    has_preferences = any(
        settings.get(name) != value for name, value in defaults().items() if name.startswith("nvidia_driver_")
    )
    is_current = all(generation(gpu["device_id"]).last_branch == NO_LAST_BRANCH for gpu in pci.usable(host["gpus"]))
    needs_reboot = any(host["driver"]["in_tree_modules"].values())
    return operator_can_build(host) and is_current and not has_preferences and not needs_reboot


def _is_the_operators(member: Member, host: Host, owners: Owners) -> bool:
    asked = member.settings["gpuready_driver_owner"]
    if host["driver"]["origin"] == "operator":
        return True
    if host["driver"]["state"] != "absent" or asked == "host":
        return False
    if asked == "operator" and not owners.operator_has_driver:
        cause = "gpuready_driver_owner is operator, but no GPU Operator that supplies drivers serves this host."
        remedy = "Leave it at auto. site switches no operator's drivers on."
        raise Failure(error(Code.OWNER_CONFLICT, member.name, cause=cause, remedy=remedy))
    return owners.operator_has_driver


def _install(member: Member, host: Host, choice: Choice, part: Part, work: dict[str, Any]) -> None:
    if host["packages"]["unfinished"] and "driver" not in host["installed_by_us"]:
        cause, remedy = "dpkg has unfinished packages, which an install would trip over.", "Run `dpkg --configure -a`."
        raise Failure(
            error(
                Code.PACKAGE_INSTALL_FAILED,
                member.name,
                cause=cause,
                remedy=remedy,
                evidence=host["packages"]["unfinished"][:10],
            )
        )
    wanted = recipes.request(host, choice, member.settings)
    work["packages"] = repositories.arguments(host, wanted, member.settings)
    origin = "NVIDIA" if choice.source == "nvidia" else host["machine"]["os"]
    modules = f"{choice.flavor} modules, {'signed' if choice.is_precompiled else 'built on the host'}"
    part.steps += repositories.steps(wanted)
    part.steps.append(f"install driver {choice.version or 'of the current branch'} from {origin} ({modules})")
    part.findings += caveats(member.name, host, choice)
    part.steps += ["install its display driver too, for the desktop"] if recipes.drives_desktop(host) else []
    part.steps += ["install Fabric Manager at the same version"] if fabric.has_switch(host["fabric"]) else []
    part.steps.append(f"hold the driver's packages{' and the kernel' if wanted['hold_too'] else ''} against upgrades")
    if choice.system.family == "el" and not choice.is_precompiled:
        part.steps.append(startup.PIN_STEP)
    part.fixes |= {Code.FABRIC_MANAGER, *_OF_HALF_AN_INSTALL}


def _note_other_version(member: Member, host: Host, part: Part) -> None:
    desired, driver = desired_driver(member.name, host, member.settings), host["driver"]
    if not desired.are_met_by(driver["version"], driver["flavor"]):
        asked = " ".join(str(part) for part in (desired.version or desired.branch, desired.flavor) if part)
        cause = f"Driver {driver['version']} ({driver['flavor']}) is kept, although {asked} was asked for."
        remedy = "Run gpuready.nvidia.upgrade, which takes the host out of service for it."
        part.findings.append(warning(Code.DRIVER_VERSION_DIFFERS, member.name, cause=cause, remedy=remedy))


def _complete_fabric(member: Member, host: Host, part: Part, work: dict[str, Any]) -> None:
    """A missing Fabric Manager is added from the host's own repositories. A new one could upgrade its driver."""
    version, manager = host["driver"]["version"] or "", host["fabric"]["manager_version"]
    if not fabric.has_switch(host["fabric"]) or manager not in (None, version) or not host["packages"]["manager"]:
        return
    if manager is None or host["installed_by_us"].get("fabric") is False:
        consent.check_reload(member.name, host, member.settings, "Installing Fabric Manager")
        # It must move with the driver, so it is held only where no upgrade moves that.
        held = [upstream(host["packages"]["installed"].get(name, "")) for name in host["packages"]["holds"]]
        hold = host["driver"]["origin"] == "runfile" or version in held
        matched, others = recipes.fabric_packages(host, numbers(version)[0], None)
        others += ["python3-dnf-plugin-versionlock"] if hold and host["packages"]["manager"] == "dnf" else []
        wanted = repositories.request("fabric", version=version, matched=matched, others=others, hold=hold)
        work["packages"] = repositories.arguments(host, wanted, member.settings)
        part.steps.append(f"install Fabric Manager {version}")
    part.fixes.add(Code.FABRIC_MANAGER)


def plan(member: Member, host: Host, owners: Owners) -> Part:
    _check_owner(member, host)
    if _is_the_operators(member, host, owners):
        return Part()
    part = Part()
    work: dict[str, Any] = {"packages": None, "initramfs": None, "unload": None, "services": [], "start": True}
    work |= {"reload": False, "load": False, "reboot": False, "files": startup.module_options(host, member.settings)}
    work |= {"repair": {}, "may_reboot": not startup.why_no_reboot(member)}
    work["reboot_timeout"] = member.settings["nvidia_driver_reboot_timeout"]
    # None: the driver isn't ours. False: its install was interrupted.
    completed = host["installed_by_us"].get("driver")
    installs = host["driver"]["state"] == "absent" or completed is False
    uses_dkms = bool(host["driver"]["dkms"])
    if installs:
        choice = choose(member.name, host, member.settings)
        uses_dkms = not choice.is_precompiled
        _install(member, host, choice, part, work)
    elif host["driver"]["state"] == "healthy":
        _note_other_version(member, host, part)
        _complete_fabric(member, host, part, work)
    if not installs:
        repair.plan(member, host, part, work)
    if work["files"]:
        when = ", for the next boot" if host["driver"]["loaded_version"] else ""
        part.steps.append(f"write the module's options to {work['files'][0]['path']}{when}")
        startup.rebuild_initramfs(host, part, work)

    if installs or (completed and host["driver"]["origin"] != "runfile"):
        part.fixes |= _OF_AN_UNLOADED_DRIVER
        startup.plan(member, host, part, work, uses_dkms=uses_dkms)
    elif Code.FABRIC_MANAGER in part.fixes and not work["services"] and not errors(part.findings):
        work["services"] = startup.idle_services(host, [fabric.UNIT], can_start=True)
        part.steps += [f"enable {name}.service" for name in work["services"]]
    # The rest is upkeep, which only a later boot or update depends on.
    part.is_optional = not any(work[name] for name in ("packages", "repair", "load", "reboot", "services"))
    repair.restore_holds(member, host, part, work)
    part.work = work if part.steps else None
    return part
