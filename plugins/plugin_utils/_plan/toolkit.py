"""The Container Toolkit's share of a host's plan."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._diagnosis.finding import error
from ...module_utils._diagnosis.host import old_toolkit
from ...module_utils._host.snapshot import Host
from ...module_utils._host.toolkit import PACKAGES
from ...module_utils._versions import numbers
from .model import Part
from .settings import Settings, defaults

DEFAULT_VERSION = "1.20.0-1"

# The name in NVIDIA's own instructions: following those later replaces this entry, and doesn't collide with it.
_SOURCE_FILE = "/etc/apt/sources.list.d/nvidia-container-toolkit.list"
_KEY_FILE = "/usr/share/keyrings/nvidia-container-toolkit.asc"


def _wanted_version(host: Host, asked: str | None) -> str:
    if asked:
        return asked.removeprefix("v") + ("" if "-" in asked else "-1")
    return host["toolkit"]["version"] or max([DEFAULT_VERSION, *host["toolkit"]["packages"].values()], key=numbers)


def _existing_source(host: Host, repository: str) -> str | None:
    """A second entry for the same repository with another key would stop all of apt."""
    # Unless the user names a repository, the host's own mirror of it will do.
    default = repository == defaults()["nvidia_container_toolkit_repository_url"]
    base = ".*/libnvidia-container" if default else r"\w+://([^/]*@)?" + re.escape(repository.partition("://")[2])
    pattern = rf"{base}/stable/deb/(\$\(ARCH\)|{re.escape(host['packages']['architecture'] or '')})/*"
    return next((each["file"] for each in host["packages"]["sources"] if re.fullmatch(pattern, each["url"])), None)


def _repository(host: Host, settings: Settings) -> dict[str, Any]:
    url = settings["nvidia_container_toolkit_repository_url"].rstrip("/")
    if existing := _existing_source(host, url):
        return {"file": existing, "is_new": False}
    return {
        "file": _SOURCE_FILE,
        "is_new": True,
        "url": url,
        "entry": f"deb [signed-by={_KEY_FILE}] {url}/stable/deb/$(ARCH) /\n",
        "key_url": settings["nvidia_container_toolkit_key_url"] or f"{url}/gpgkey",
        "key_file": _KEY_FILE,
    }


def plan(name: str, host: Host, settings: Settings) -> Part:
    toolkit, asked = host["toolkit"], settings["nvidia_container_toolkit_version"]
    version = _wanted_version(host, asked)
    has_programs = bool(toolkit["runtime_path"] and toolkit["ctk_path"])
    from_elsewhere = has_programs and not toolkit["packages"] and not asked
    if from_elsewhere or (toolkit["version"] == version and has_programs):
        return Part()
    if toolkit["version"] == version:
        cause = "The toolkit's packages are installed, but nvidia-container-runtime or nvidia-ctk is gone."
        remedy = "Run: apt-get install --reinstall nvidia-container-toolkit-base"
        return Part(findings=[error("stale-runtime-binary", name, cause=cause, remedy=remedy)])
    if host["packages"]["manager"] != "apt":
        cause = f"The toolkit is installed with apt only, and this is {host['machine']['os'] or 'an unknown OS'}."
        return Part(
            findings=[error("os-unsupported", name, cause=cause, remedy="Install the toolkit yourself, and run again.")]
        )
    at_risk = [f"{user['name']} (pid {user['pid']})" for user in host["gpu_users"] if user["in_container"]]
    if at_risk and not settings["gpuready_allow_disruption"]:
        cause = (
            "Installing the toolkit reloads systemd, which can take the GPUs from the containers that have them now."
        )
        remedy = "Drain the node, or set gpuready_allow_disruption."
        return Part(
            findings=[error("gpu-lost-on-daemon-reload", name, cause=cause, remedy=remedy, evidence=at_risk[:10])]
        )

    repository = _repository(host, settings)
    steps = [f"add the signed repository {repository['url']}"] if repository["is_new"] else []
    replacing = f" in place of {toolkit['version']}" if toolkit["version"] else ""
    steps.append(f"install Container Toolkit {version}{replacing}")
    work = {"repository": repository, "packages": [f"{package}={version}" for package in PACKAGES]}
    return Part(steps, work, list(old_toolkit(version, name)))
