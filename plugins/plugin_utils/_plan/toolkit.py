"""The Container Toolkit's share of a host's plan."""

from __future__ import annotations

import contextlib
from typing import Any

from ...module_utils._diagnosis.finding import Failure, error, warning
from ...module_utils._diagnosis.host import old_toolkit
from ...module_utils._host.snapshot import Host
from ...module_utils._host.toolkit import CONFIG_FILE, PACKAGES, REFRESH_UNITS
from ...module_utils._packages.request import Repository, Request
from ...module_utils._versions import numbers
from .._containerd.toml_edit import parse
from .._data import leaves
from . import consent, repositories
from .model import Owners, Part
from .settings import Settings, defaults

DEFAULT_VERSION = "1.20.0-1"

_FIRST_THAT_REFRESHES_CDI = (1, 18)
_ISOLATING = {
    "accept-nvidia-visible-devices-envvar-when-unprivileged": False,
    "accept-nvidia-visible-devices-as-volume-mounts": True,
}
# nvidia-ctk writes these as comments while they have their default values.
_COMMENTED_DEFAULTS = {
    **{key: not value for key, value in _ISOLATING.items()},
    "nvidia-container-cli.no-cgroups": False,
}


def wanted_version(host: Host, asked: str | None) -> str:
    if asked:
        return asked.removeprefix("v") + ("" if "-" in asked else "-1")
    return host["toolkit"]["version"] or max([DEFAULT_VERSION, *host["toolkit"]["packages"].values()], key=numbers)


def _repository(host: Host, settings: Settings) -> Repository:
    base = settings["nvidia_container_toolkit_repository_url"].rstrip("/")
    is_default = base == defaults()["nvidia_container_toolkit_repository_url"]
    base = repositories.mirrored(base, settings) if is_default else base
    path = "/stable/deb/$(ARCH)" if host["packages"]["manager"] == "apt" else "/stable/rpm/$basearch"
    key_url = settings["nvidia_container_toolkit_key_url"] or f"{base}/gpgkey"
    # Named as in NVIDIA's instructions, so that following those later replaces this entry. It signs the index, not the RPMs.
    return repositories.existing(
        host, base + path, f"/libnvidia-container{path}" if is_default else None
    ) or repositories.new(
        host,
        "nvidia-container-toolkit",
        base + path,
        key_url,
        "/usr/share/keyrings/nvidia-container-toolkit.asc",
        "repo_gpgcheck=1",
        "gpgcheck=0",
    )


def request(host: Host, settings: Settings, version: str) -> Request:
    return repositories.request(
        "toolkit", repositories=[_repository(host, settings)], version=version, matched=list(PACKAGES)
    )


def _needs_packages(name: str, host: Host, settings: Settings, version: str) -> bool:
    toolkit = host["toolkit"]
    has_programs = bool(toolkit["runtime_path"] and toolkit["ctk_path"])
    from_elsewhere = not toolkit["packages"] and not settings["nvidia_container_toolkit_version"]
    finished = host["installed_by_us"].get("toolkit", True)
    if has_programs and finished and (from_elsewhere or toolkit["version"] == version):
        return False
    if toolkit["version"] == version and finished:
        cause = "The toolkit's packages are installed, but nvidia-container-runtime or nvidia-ctk is gone."
        raise Failure(
            error(
                "stale-runtime-binary", name, cause=cause, remedy="Reinstall the package nvidia-container-toolkit-base."
            )
        )
    if not host["packages"]["manager"]:
        cause = (
            f"The toolkit is installed with apt, dnf or zypper, and this is {host['machine']['os'] or 'an unknown OS'}."
        )
        raise Failure(error("os-unsupported", name, cause=cause, remedy="Install the toolkit yourself, and run again."))
    consent.check_reload(name, host, settings, "Installing the toolkit")
    return True


def _as_argument(value: Any) -> str:
    if isinstance(value, list):
        return ":".join(map(_as_argument, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _current_config(text: str) -> dict[str, str]:
    current = dict(_COMMENTED_DEFAULTS)
    with contextlib.suppress(ValueError):
        current |= leaves(parse(text))
    return {key: _as_argument(value) for key, value in current.items()}


def _low_level_runtime(host: Host) -> dict[str, Any]:
    """NVIDIA's runtime looks for runc or crun on the PATH, and CRI-O's packages keep theirs elsewhere."""
    runtime, key = host["runtime"], "nvidia-container-runtime.runtimes"
    if not runtime or runtime["engine"] != "crio" or runtime["finds_runc"] or not runtime["loaded"]:
        return {}
    programs = sorted(each for each in runtime["loaded"]["handlers"].values() if each.endswith(("/crun", "/runc")))
    listed = _current_config(host["toolkit"]["config"]).get(key, "").split(":")
    return {key: programs} if programs and not set(programs) & set(listed) else {}


def _config_changes(name: str, host: Host, settings: Settings, owners: Owners) -> dict[str, str]:
    isolates = settings["nvidia_container_toolkit_isolate_gpus"]
    if isolates and owners.plugin_uses_variable:
        cause = (
            "The device plugin hands out GPUs by the variable that nvidia_container_toolkit_isolate_gpus would disable."
        )
        remedy = "Turn CDI on, or give devicePlugin.env DEVICE_LIST_STRATEGY=volume-mounts in gpu_operator_values."
        raise Failure(error("setting-invalid", name, cause=cause, remedy=remedy))
    wanted = {
        **_low_level_runtime(host),
        **(_ISOLATING if isolates else {}),
        **dict(leaves(settings["nvidia_container_toolkit_config"])),
    }
    current = _current_config(host["toolkit"]["config"]) if wanted else {}
    return {key: _as_argument(value) for key, value in wanted.items() if current.get(key) != _as_argument(value)}


def _specs_to_write(host: Host, version: str) -> list[str]:
    specs = host["toolkit"]["cdi_specs"]
    if specs:
        return [spec["path"] for spec in specs if spec["driver_version"] not in (None, host["driver"]["version"])]
    # /var/run is emptied at boot, which suits only a toolkit that then writes the spec again.
    return ["/var/run/cdi/nvidia.yaml" if numbers(version) >= _FIRST_THAT_REFRESHES_CDI else "/etc/cdi/nvidia.yaml"]


def plan(name: str, host: Host, settings: Settings, owners: Owners, *, driver_runs: bool) -> Part:
    version = wanted_version(host, settings["nvidia_container_toolkit_version"])
    part, installed = Part(), host["toolkit"]["version"]
    work: dict[str, Any] = {"packages": None}
    if (
        installed not in (None, version)
        and consent.containers_with_gpus(host)
        and not settings["gpuready_allow_disruption"]
    ):
        cause = f"Container Toolkit {installed} is kept while containers have GPUs, although {version} was asked for."
        remedy = "Run gpuready.nvidia.upgrade, which takes the host out of service for it."
        part.findings.append(warning("toolkit-version-differs", name, cause=cause, remedy=remedy))
        version = installed or version
    if _needs_packages(name, host, settings, version):
        wanted = request(host, settings, version)
        replacing = f" in place of {host['toolkit']['version']}" if host["toolkit"]["version"] else ""
        part.steps += [*repositories.steps(wanted), f"install Container Toolkit {version}{replacing}"]
        part.findings += old_toolkit(version, name)
        part.mends.add("toolkit-below-security-floor")
        work["packages"] = repositories.arguments(host, wanted, settings)
    part.is_optional = not part.steps

    config = _config_changes(name, host, settings, owners)
    work["config"] = [f"--set={key}={value}" for key, value in config.items()]
    work["cdi_specs"] = _specs_to_write(host, version) if driver_runs else []
    work["units"] = [
        unit for unit in REFRESH_UNITS if unit in host["services"] and host["services"][unit]["is_disabled"]
    ]
    part.steps += [f"set {key} in {CONFIG_FILE}" for key in config]
    part.steps += [f"write the CDI spec {path}" for path in work["cdi_specs"]]
    part.steps += [f"enable {unit}, which keeps the CDI spec current" for unit in work["units"]]
    part.mends |= {"cdi-spec-stale"} if driver_runs else set()
    part.work = work if part.steps else None
    return part
