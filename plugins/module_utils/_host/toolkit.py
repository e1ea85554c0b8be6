"""The NVIDIA Container Toolkit on a host."""

from __future__ import annotations

import re
from typing import TypedDict

from .._runtime.model import OPERATORS_TOOLKIT
from .._versions import DRIVER_VERSION
from .packages import Packages
from .system import System

PACKAGES = (
    "libnvidia-container1",
    "libnvidia-container-tools",
    "nvidia-container-toolkit-base",
    "nvidia-container-toolkit",
)
RUNTIME_PATH = "/usr/bin/nvidia-container-runtime"
CONFIG_FILE = "/etc/nvidia-container-runtime/config.toml"
REFRESH_UNITS = ("nvidia-cdi-refresh.path", "nvidia-cdi-refresh.service")
OPERATORS_HOOK = f"{OPERATORS_TOOLKIT}/nvidia-cdi-hook"


class CdiSpec(TypedDict):
    path: str
    driver_version: str | None


class Toolkit(TypedDict):
    version: str | None  # set when all four packages are installed at one version
    packages: dict[str, str]
    runtime_path: str | None
    ctk_path: str | None
    has_operators: bool  # the folder that the operator's toolkit pod leaves
    hook_is_link: bool  # the operator's, to the host's, which a change of the toolkit's owner has left
    config: str
    missing_ldconfig: str | None  # that the config names
    cdi_specs: list[CdiSpec]  # those of nvidia.com/gpu; the device plugin keeps its own, of another kind


def cdi_specs(system: System) -> list[CdiSpec]:
    paths = [path for folder in ("/etc/cdi", "/var/run/cdi") for path in system.glob(f"{folder}/*")]
    specs: list[CdiSpec] = []
    for path in paths:
        text = system.read(path) if path.endswith((".yaml", ".json")) else ""
        if re.search(r"""kind["']?:\s*["']?nvidia\.com/gpu(?![\w.-])""", text):
            version = re.search(rf"lib(?:cuda|nvidia-ml)\.so\.({DRIVER_VERSION})", text)
            specs.append({"path": path, "driver_version": version.group(1) if version else None})
    return specs


def toolkit(system: System, packages: Packages) -> Toolkit:
    installed = {name: packages["installed"][name] for name in PACKAGES if name in packages["installed"]}
    versions = set(installed.values())
    config = system.read(CONFIG_FILE)[:65536]
    ldconfig = re.search(r'(?m)^\s*ldconfig\s*=\s*"@(/[^"\n]+)"', config)
    # The toolkit itself falls back from ldconfig.real to ldconfig.
    is_missing = ldconfig and not any(map(system.exists, (ldconfig.group(1), ldconfig.group(1).removesuffix(".real"))))
    return {
        "version": versions.pop() if len(installed) == len(PACKAGES) and len(versions) == 1 else None,
        "packages": installed,
        "runtime_path": system.which("nvidia-container-runtime"),
        "ctk_path": system.which("nvidia-ctk"),
        "has_operators": system.exists(OPERATORS_TOOLKIT),
        "hook_is_link": bool(system.link(OPERATORS_HOOK)),
        "config": config,
        "missing_ldconfig": ldconfig.group(1) if ldconfig and is_missing else None,
        "cdi_specs": cdi_specs(system),
    }
