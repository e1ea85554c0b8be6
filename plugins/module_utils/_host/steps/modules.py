"""Taking the driver out of the running kernel, and bringing it back with all that ran on it."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import Any

from ..._core.codes import Code
from ..._core.findings import Failure, error
from ..._core.system import Output, System, run
from ..probe import boot, cdi, fabric, kernels, services, smi
from ..probe.driver import OPERATOR_ROOT
from ..probe.processes import gpu_users
from . import mig, toolkit

# In the order in which they start.
_OF_THE_DRIVER = ("nvidia-persistenced", boot.UNIT, fabric.UNIT, "nvidia-imex", "nvidia-powerd", "nvidia-gridd")
_MONITORS = ("nvsm", "nvidia-dcgm", "dcgm-exporter", "nvidia-dcgm-exporter")  # they keep MIG from being switched on
_SERVICES = (*_OF_THE_DRIVER, *_MONITORS)
# Each may need those before it.
_MODULES = (
    "nvidia",
    "nvidia_uvm",
    "nvidia_modeset",
    "nvidia_drm",
    "nvidia_peermem",
    "nv_peer_mem",
    "nvidia_fs",
    "gdrdrv",
)
_SECONDS = 300  # a host with many GPUs is slow to start them
_LINGER_SECONDS, _GRACE_SECONDS = 5, 20


def _loaded() -> list[str]:
    return [name for name in _MODULES if System().exists(f"/sys/module/{name}")]


def _active_services() -> list[str]:
    return [name for name, unit in services.units(System(), _SERVICES).items() if services.is_active(unit)]


def running() -> dict[str, Any]:
    return {"services": _active_services(), "modules": _loaded(), "mig": mig.read() if _loaded() else {}}


def _modprobe(name: str, *options: str) -> Output:
    return run("modprobe", *options, name.replace("nvidia_", "nvidia-"), timeout=_SECONDS)


def check_loadable() -> None:
    """One that came by insmod would be missing after a rollback too."""
    if lost := [
        name for name in _loaded() if name not in _MODULES[:2] and _modprobe(name, "--show-depends").status != 0
    ]:
        cause, remedy = (
            "modprobe couldn't load these modules again.",
            "Unload them yourself, or install them for modprobe.",
        )
        raise Failure(error(Code.DRIVER_IN_USE, "driver", cause=cause, remedy=remedy, evidence=lost))


def _remove_modules() -> str | None:
    # Not modprobe, which needs the modules' files, and the operator's leave with its pod.
    refusals = [run("rmmod", name, timeout=_SECONDS).text for name in reversed(_loaded())]
    return next(filter(None, refusals), "It is still loaded.") if _loaded() else None


def unload(*, may_end_processes: bool) -> list[str]:
    """Returns what keeps the driver loaded, if anything does."""
    if active := _active_services():
        run("systemctl", "stop", "--", *active, timeout=_SECONDS)
    start = time.monotonic()
    while refusal := _remove_modules():
        users, waited = gpu_users(System()), time.monotonic() - start
        if waited > _LINGER_SECONDS + (_GRACE_SECONDS if may_end_processes and users else 0):
            return [refusal, *(f"{user['name']} (pid {user['pid']}) has a GPU open" for user in users[:10])]
        for user in users if may_end_processes else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(user["pid"], signal.SIGTERM if waited < _GRACE_SECONDS else signal.SIGKILL)
        time.sleep(1)
    run("umount", "--lazy", "--recursive", OPERATOR_ROOT)
    with contextlib.suppress(FileNotFoundError):
        os.unlink("/run/nvidia/validations/.driver-ctr-ready")
    return []


def in_use(evidence: list[str]) -> Failure:
    remedy = "Stop what uses it. Or set gpuready_allow_disruption to have processes ended, or gpuready_allow_reboot."
    return Failure(
        error(Code.DRIVER_IN_USE, "driver", cause="The driver can't be unloaded.", remedy=remedy, evidence=evidence)
    )


def _load_failure(output: Output, code: Code, cause: str) -> Failure:
    kernel_log = [line for line in run("dmesg").stdout.splitlines() if "NVRM" in line][-5:]
    remedy = "Check that this version of the driver supports the GPUs and the kernel."
    return Failure(error(code, "driver", cause=cause, remedy=remedy, evidence=[output.text[-1000:], *kernel_log]))


def _require(output: Output, code: Code, cause: str) -> None:
    if output.status != 0:
        raise _load_failure(output, code, cause)


def _is_stale() -> bool:
    """Anything that ran nvidia-smi while the packages changed may have loaded the old module again."""
    kernel, loaded = kernels.kernels(System())["running"], System().read("/sys/module/nvidia/version")
    return bool(loaded and kernel and kernel["module"] and kernel["module"]["version"] not in (None, loaded))


def start_services(names: list[str], *, is_required: bool = True) -> None:
    for name in (service for service in _SERVICES if service in names and services.units(System(), [service])):
        run("systemctl", "reset-failed", "--", name)
        if run("systemctl", "start", "--", name, timeout=_SECONDS).status != 0 and is_required:
            log = run("journalctl", f"--unit={name}", "--lines=8", "--output=cat", "--no-pager").stdout
            cause, remedy = f"{name}.service doesn't start again.", "Fix what its log names."
            raise Failure(error(Code.HOST_CHANGE_FAILED, "driver", cause=cause, remedy=remedy, evidence=[log]))


def load(before: dict[str, Any], *, may_end_processes: bool = False) -> None:
    """`before` is what `running` said."""
    if _is_stale() and (obstacles := unload(may_end_processes=may_end_processes)):
        raise in_use(obstacles)
    for name in dict.fromkeys([*_MODULES[:2], *before["modules"]]):
        _require(_modprobe(name), Code.DRIVER_NOT_LOADED, f"The module {name} doesn't load.")
    listed = run("nvidia-smi", "-L", timeout=_SECONDS)
    _require(listed, Code.GPU_UNHEALTHY, "The driver loads, but nvidia-smi fails.")
    if not smi.count_listed(listed.stdout):
        raise _load_failure(listed, Code.GPU_MISSING, "The driver loads, but nvidia-smi finds no GPU.")
    start_services([name for name in before["services"] if name not in _MONITORS])
    mig.restore(before["mig"])
    start_services([name for name in before["services"] if name in _MONITORS])
    # A spec names the libraries' version, the MIG instances and the devices' numbers.
    if System().which("nvidia-ctk"):
        toolkit.write_specs(spec["path"] for spec in cdi.specs(System()))
        toolkit.revive_refresh()
