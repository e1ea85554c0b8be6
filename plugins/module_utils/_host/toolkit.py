"""The NVIDIA Container Toolkit on a host."""

from __future__ import annotations

from typing import TypedDict

from .packages import Packages
from .system import System

PACKAGES = (
    "libnvidia-container1",
    "libnvidia-container-tools",
    "nvidia-container-toolkit-base",
    "nvidia-container-toolkit",
)
RUNTIME_PATH = "/usr/bin/nvidia-container-runtime"


class Toolkit(TypedDict):
    version: str | None  # set when all four packages are installed at one version
    packages: dict[str, str]
    runtime_path: str | None
    ctk_path: str | None


def toolkit(system: System, packages: Packages) -> Toolkit:
    installed = {name: packages["installed"][name] for name in PACKAGES if name in packages["installed"]}
    versions = set(installed.values())
    return {
        "version": versions.pop() if len(installed) == len(PACKAGES) and len(versions) == 1 else None,
        "packages": installed,
        "runtime_path": system.which("nvidia-container-runtime"),
        "ctk_path": system.which("nvidia-ctk"),
    }
