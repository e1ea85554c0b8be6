"""The NVIDIA driver on a host: what is loaded, what is installed, and who put it there."""

from __future__ import annotations

import re
from typing import Literal, TypedDict

from .packages import Packages
from .system import System

OPERATOR_ROOT = "/run/nvidia/driver"
SMI_SECONDS = 10

_VERSION = r"[0-9]{2,4}\.[0-9]{1,3}(?:\.[0-9]{1,3})?"
_LIBRARY_FOLDERS = ("/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/lib/*-linux-gnu/nvidia/*")
_IMAGE_SIGNS = ("/home/kubernetes/bin/nvidia", "/etc/eks/nvidia-kmod-load.sh", "/etc/dgx-release")

Origin = Literal["package", "runfile", "operator", "image", "unknown"]


class Smi(TypedDict):
    path: str | None
    ran: bool
    status: int | None
    output: str


class Driver(TypedDict):
    state: Literal["absent", "healthy", "broken"]
    origin: Origin | None
    version: str | None
    flavor: Literal["open", "proprietary"] | None
    loaded_version: str | None
    library_version: str | None
    smi: Smi


def _first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found.group(1) if found else None


def _library_version(system: System) -> str | None:
    """Only the library that programs would load counts: old ones are often left beside it."""
    links = [path for folder in _LIBRARY_FOLDERS for path in system.glob(f"{folder}/libnvidia-ml.so.1")]
    return next(filter(None, (_first(rf"\.so\.({_VERSION})$", system.resolve(link)) for link in links)), None)


def _origin(system: System, packages: Packages, version: str, *, has_library: bool) -> Origin:
    mounted = re.search(rf"(?m)^(\S+ ){{4}}{OPERATOR_ROOT} ", system.read("/proc/self/mountinfo"))
    if not has_library and (mounted or system.exists("/run/nvidia/validations/.driver-ctr-ready")):
        return "operator"
    if any(map(system.exists, _IMAGE_SIGNS)):
        return "image"
    if any(re.search(rf"(^|:){re.escape(version)}($|\D)", each) for each in packages["installed"].values()):
        return "package"
    if system.which("nvidia-uninstall") or system.exists("/var/lib/nvidia/log"):
        return "runfile"
    return "unknown"


def _smi(system: System, *, loaded: bool) -> Smi:
    # Run as root with no module loaded, nvidia-smi would load it, and the probe must change nothing.
    output = system.run("nvidia-smi", "-L", timeout=SMI_SECONDS) if loaded else None
    return {
        "path": system.which("nvidia-smi"),
        "ran": output is not None,
        "status": output.status if output else None,
        "output": output.text[:4000] if output else "",
    }


def driver(system: System, packages: Packages) -> Driver:
    """Any driver that is there is `healthy` until the diagnosis says otherwise."""
    banner = system.read("/proc/driver/nvidia/version").partition("\n")[0]
    loaded = _first(rf"^({_VERSION})$", system.read("/sys/module/nvidia/version"))
    loaded = loaded or _first(rf"Kernel Module.*?\s({_VERSION})(?:\s|$)", banner)
    library = _library_version(system)
    version = loaded or library
    return {
        "state": "healthy" if version else "absent",
        "origin": _origin(system, packages, library or version, has_library=bool(library)) if version else None,
        "version": version,
        "flavor": ("open" if "Open Kernel Module" in banner else "proprietary") if "Kernel Module" in banner else None,
        "loaded_version": loaded,
        "library_version": library,
        "smi": _smi(system, loaded=bool(loaded)),
    }
