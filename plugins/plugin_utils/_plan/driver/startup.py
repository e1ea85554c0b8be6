"""Bringing up a driver that the collection installed, now and at every boot."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ....module_utils._diagnosis.finding import warning
from ....module_utils._host import boot, fabric
from ....module_utils._host.driver import IN_TREE_MODULES
from ....module_utils._host.snapshot import Host
from .. import consent
from ..model import Member, Part
from ..settings import Settings, defaults

_FILES = Path(__file__).parents[4] / "roles/nvidia_driver/files"


def _differing(host: Host, wanted: dict[str, str]) -> list[dict[str, str]]:
    return [
        {"path": path, "content": text.strip() + "\n", "mode": "0755" if path == boot.SCRIPT_FILE else "0644"}
        for path, text in wanted.items()
        if host["boot"]["files"].get(path) != text.strip()
    ]


def module_options(host: Host, settings: Settings) -> list[dict[str, str]]:
    text, path = (settings["nvidia_driver_module_params"] or "").strip(), settings["nvidia_driver_module_file"]
    if not text:
        return (
            _differing(host, {boot.OPTIONS_FILE: "# No options for nvidia."})
            if boot.OPTIONS_FILE in host["boot"]["files"]
            else []
        )
    # The default, nvidia.conf, belongs to the driver's packages on Debian and in NVIDIA's repository.
    path = boot.OPTIONS_FILE if path == defaults()["nvidia_driver_module_file"] else path
    return [] if text in host["boot"]["files"].values() else _differing(host, {path: text})


def _own_files(host: Host, settings: Settings) -> list[dict[str, str]]:
    modules = "nvidia nvidia-uvm" + (" ib_umad" if host["fabric"]["is_nvlink5"] else "")
    persistence = int(settings["nvidia_driver_persistence_mode_on"])
    wanted = {
        boot.BLACKLIST_FILE: "".join(f"blacklist {name}\n" for name in IN_TREE_MODULES) + "options nouveau modeset=0",
        boot.SETTINGS_FILE: f'MODULES="{modules}"\nPERSISTENCE_MODE={persistence}',
        boot.SCRIPT_FILE: (_FILES / boot.UNIT).read_text("utf-8"),
        boot.UNIT_FILE: (_FILES / f"{boot.UNIT}.service").read_text("utf-8"),
    }
    return _differing(host, wanted)


def idle_services(host: Host, names: list[str], *, can_start: bool) -> list[str]:
    def is_idle(name: str) -> bool:
        service = host["services"].get(name)
        return service is None or service["is_disabled"] or (can_start and not service["is_active"])

    return list(filter(is_idle, names))


def rebuild_initramfs(host: Host, part: Part, work: dict[str, Any]) -> None:
    if (tool := host["boot"]["initramfs_tool"]) and not work["initramfs"]:
        work["initramfs"] = {"tool": tool}
        part.steps.append("rebuild the initramfs")


def why_no_reboot(member: Member) -> str | None:
    if member.is_controller:
        return "Reboot it yourself, as it is the machine that Ansible runs on, and run again."
    if member.settings["nvidia_driver_skip_reboot"]:
        return "Reboot it and run again, or unset nvidia_driver_skip_reboot."
    return (
        None if member.settings["gpuready_allow_reboot"] else "Reboot it and run again, or set gpuready_allow_reboot."
    )


def plan(member: Member, host: Host, part: Part, work: dict[str, Any]) -> None:
    """Add to `part` and `work` all that follows the packages."""
    own = _own_files(host, member.settings)
    paths = {each["path"] for each in own}
    work["files"] += own
    work["reload"] = boot.UNIT_FILE in paths
    if work["reload"]:
        consent.check_reload(member.name, host, member.settings, f"Changing {boot.UNIT}.service")
    if own:
        part.steps.append("keep nouveau out, and set up the driver's modules and devices at boot")
    if boot.BLACKLIST_FILE in paths or host["boot"]["initramfs_is_stale"]:
        rebuild_initramfs(host, part, work)

    is_loaded, in_tree = bool(host["driver"]["loaded_version"]), host["driver"]["in_tree_modules"]
    is_taken = not is_loaded and any(re.match(r"(?i)nouveau|nova", gpu["bound_driver"] or "") for gpu in host["gpus"])
    # One that is in use, as by the console, can't be unloaded. Nor can one that is built into the kernel.
    if is_taken and (not in_tree or any(in_tree.values())):
        remedy = why_no_reboot(member)
        work["reboot_timeout"] = member.settings["nvidia_driver_reboot_timeout"]
        work["reboot"], part.reboot_due = not remedy, bool(remedy)
        part.steps += [] if remedy else ["reboot, to free the GPU from the kernel's own driver"]
        cause = "The driver can't load until a reboot frees the GPU from the kernel's own driver."
        part.findings += [warning("reboot-due", member.name, cause=cause, remedy=remedy)] if remedy else []
    elif not is_loaded or boot.SETTINGS_FILE in paths:
        work["unload"], work["load"] = list(in_tree) if is_taken else [], True
        part.steps.append(f"unload {', '.join(in_tree)} and load the driver" if is_taken else "load the driver")

    names = [boot.UNIT, *([fabric.UNIT] if fabric.has_switch(host["fabric"]) else [])]
    work["services"] = idle_services(host, names, can_start=not part.reboot_due)
    work["start"] = not part.reboot_due
    part.steps += [f"enable {name}.service" for name in work["services"]]
