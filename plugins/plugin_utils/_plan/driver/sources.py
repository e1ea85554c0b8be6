"""The repositories that a chosen driver needs."""

from __future__ import annotations

import re

from ....module_utils._host.snapshot import Host
from ....module_utils._packages.request import Repository
from .. import repositories
from ..settings import Settings
from .choice import Choice
from .systems import ARCHITECTURES

_NVIDIA = "https://developer.download.nvidia.com/compute/cuda/repos"
_EPEL = "https://dl.fedoraproject.org/pub/epel"
_DEBIAN_COMPONENTS = ("contrib", "non-free", "non-free-firmware")


def nvidias(host: Host, choice: Choice, settings: Settings) -> Repository:
    family, directory = choice.system.family, choice.system.directory
    architecture = ARCHITECTURES[host["machine"]["architecture"]]
    prefix = {"ubuntu": "nvidia_driver_ubuntu_cuda", "el": "nvidia_driver_rhel_cuda"}.get(family)
    named = prefix and settings[f"{prefix}_repo_baseurl"]
    url = (named or repositories.mirrored(f"{_NVIDIA}/{directory}/{architecture}", settings)).rstrip("/")
    # NVIDIA changes keys between systems, so the key is never named here: each directory says which is its own.
    key_url = (
        f"{url}/cuda-archive-keyring.gpg" if host["packages"]["manager"] == "apt" else f"{url}/cuda-{directory}.repo"
    )
    if family == "ubuntu":
        package = settings["nvidia_driver_ubuntu_cuda_keyring_package"]
        key_url = settings["nvidia_driver_ubuntu_cuda_keyring_url"] or (f"{url}/{package}" if package else key_url)
    elif family == "el":
        key_url = settings["nvidia_driver_rhel_cuda_repo_gpgkey"] or key_url
    # The same files as NVIDIA's cuda-keyring package has, so that installing it later replaces them.
    return repositories.existing(host, url, None if named else f"/{directory}/{architecture}") or repositories.new(
        host,
        f"cuda-{directory}-{architecture}",
        f"{url}/",
        key_url,
        "/usr/share/keyrings/cuda-archive-keyring.gpg",
        "gpgcheck=1",
    )


def epel(host: Host, choice: Choice, settings: Settings) -> tuple[list[Repository], list[str]]:
    """Where DKMS comes from: a repository to add, or a package that adds it."""
    if any(each["is_enabled"] and re.search(r"(?i)epel", each["name"]) for each in host["packages"]["repositories"]):
        return [], []
    package, major = settings["epel_package"], choice.system.major
    beside = re.fullmatch(r"(\w+://.*)/epel-release-latest-[0-9]+\.noarch\.rpm", package or "")
    if package and not beside:
        return [], [package]
    base = beside.group(1) if beside else repositories.mirrored(_EPEL, settings)
    key_url = settings["epel_repo_key"] or f"{base}/RPM-GPG-KEY-EPEL-{major}"
    # Only DKMS, so that nothing else on the host starts to come from EPEL.
    return [
        repositories.new(
            host,
            "gpuready-epel",
            f"{base}/{major}/Everything/$basearch/",
            key_url,
            "",
            "gpgcheck=1",
            "includepkgs=dkms",
        )
    ], []


def code_ready_builder(host: Host) -> list[str]:
    pattern = r"crb|powertools|codeready-builder-for-rhel-[0-9]+-(x86_64|aarch64|rhui)-rpms"
    return [
        each["name"]
        for each in host["packages"]["repositories"]
        if re.fullmatch(pattern, each["name"]) and not each["is_enabled"]
    ]


def debians_non_free(host: Host) -> list[Repository]:
    """The components with the driver, from the mirrors that the host already uses."""
    codename = host["machine"]["os_codename"]
    entries = [each for each in host["packages"]["repositories"] if each["is_enabled"]]
    lines = []
    for each in entries:
        # A mirror's own entry has more than main, or is named for Debian; a vendor's `main` has no such components.
        is_debians = "main" in each["components"] and "debian" in each["url"].lower().rstrip("/").rpartition("/")[2]
        if (
            not is_debians
            or each["name"] not in (codename, f"{codename}-updates", f"{codename}-security")
            or "***" in each["url"]
            or "\n" in each["signed_by"]
        ):
            continue
        has = {
            name
            for other in entries
            if (other["url"].rstrip("/"), other["name"]) == (each["url"].rstrip("/"), each["name"])
            for name in other["components"]
        }
        if missing := [name for name in _DEBIAN_COMPONENTS if name not in has]:
            key = f"[signed-by={','.join(each['signed_by'].split())}] " if each["signed_by"] else ""
            lines.append(f"deb {key}{each['url']} {each['name']} {' '.join(missing)}\n")
    file = "/etc/apt/sources.list.d/gpuready-non-free.list"
    added: Repository = {
        "name": "non-free",
        "file": file,
        "content": "".join(dict.fromkeys(lines)),
        "key_url": None,
        "key_file": None,
    }
    return [added] if lines else []
