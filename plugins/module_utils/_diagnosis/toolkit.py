"""Settings of a host's toolkit and repositories that work until the day they don't."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._host.snapshot import Host
from .._host.toolkit import CONFIG_FILE
from .._runtime.model import HANDLER
from .finding import Finding, finding, warning


def _is_set(host: Host, name: str, value: str) -> bool:
    return bool(re.search(rf"(?m)^\s*{name}\s*=\s*{value}", host["toolkit"]["config"]))


def _settings(host: Host, name: str) -> Iterator[Finding]:
    if _is_set(host, "no-cgroups", "true") and host["kubernetes"]["is_node"]:
        cause = "no-cgroups is on, which is for rootless containers, and denies the others their GPU."
        yield warning("no-cgroups-set", name, cause=cause, remedy=f"Set it to false in {CONFIG_FILE}.")
    if missing := host["toolkit"]["missing_ldconfig"]:
        cause = "The toolkit's config names an ldconfig that the host doesn't have."
        yield warning("ldconfig-wrong", name, cause=cause, remedy=f"Correct it in {CONFIG_FILE}.", evidence=[missing])


def _exposure(host: Host, name: str) -> Iterator[Finding]:
    runtime = host["runtime"]
    if not runtime or not (loaded := runtime["loaded"]) or HANDLER not in loaded["handlers"]:
        return
    is_isolated = _is_set(host, "accept-nvidia-visible-devices-envvar-when-unprivileged", "false")
    if loaded["default"] == HANDLER and host["kubernetes"]["is_node"] and not is_isolated:
        cause = "nvidia is the default handler, so any pod whose image sets NVIDIA_VISIBLE_DEVICES gets GPUs without asking."
        yield finding(
            "info", "gpus-exposed-to-all-pods", name, cause=cause, remedy="Set nvidia_container_toolkit_isolate_gpus."
        )
    if runtime["cgroup_drivers"].get(HANDLER) == "systemd" and not loaded["cdi"] and host["boot"]["lacks_device_links"]:
        cause = "/dev/char has no links to the GPUs, so a reload of systemd takes them from running containers."
        yield warning(
            "gpu-lost-on-daemon-reload",
            name,
            cause=cause,
            remedy="Run `nvidia-ctk system create-dev-char-symlinks --create-all` at boot.",
        )


def _doubled_repositories(host: Host, name: str) -> Iterator[Finding]:
    keys: dict[tuple[str, str], dict[str, str]] = {}
    for each in host["packages"]["repositories"] if host["packages"]["manager"] == "apt" else []:
        key = next((option for option in each["options"] if option.startswith("signed-by=")), "")
        if each["is_enabled"] and key:
            keys.setdefault((each["url"].partition("://")[2].rstrip("/"), each["name"]), {})[key] = each["file"]
    if files := [file for by_key in keys.values() if len(by_key) > 1 for file in by_key.values()]:
        cause = "One repository is listed with two different keys, which stops all of apt."
        yield warning("package-repo-broken", name, cause=cause, remedy="Remove one of the entries.", evidence=files)


def findings(host: Host, name: str) -> list[Finding]:
    rules = (_settings, _exposure, _doubled_repositories) if host["gpus"] else ()
    return [each for rule in rules for each in rule(host, name)]
