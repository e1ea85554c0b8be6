"""Changing the toolkit's config, and writing its CDI specs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from ..._core import files
from ..._core.codes import Code
from ..._core.findings import Failure, error
from ..._core.system import System, run
from .. import backups
from ..probe import cdi, services
from ..probe.toolkit import CONFIG_FILE, REFRESH_UNITS

_SECONDS = 300  # NVML takes seconds to start for each GPU that isn't in persistence mode
_RUNS_FOR_ANY_MODULE = """\
# Written by gpuready.nvidia. The unit's own condition doesn't know Debian's names for the driver's module.
[Service]
ExecCondition=
"""


def _invalid(cause: str, *evidence: str) -> Failure:
    remedy = f"Correct nvidia_container_toolkit_config, or {CONFIG_FILE}. The file wasn't changed."
    return Failure(error(Code.SETTING_INVALID, CONFIG_FILE, cause=cause, remedy=remedy, evidence=evidence))


def _is_safe_as_flag(value: Any) -> bool:
    return not isinstance(value, list) and not re.search(r"[,:#]", str(value))


def _filled(text: str, key: str, placeholder: str, value: Any) -> str:
    """How nvidia-ctk wrote the placeholder tells whether the setting is a list. JSON's strings are TOML's too."""
    as_list, is_list = f'["{placeholder}"]', isinstance(value, list)
    if (as_list in text) != is_list:
        raise _invalid(f"{key} takes {'one value, not a list' if is_list else 'a list'}.")
    return text.replace(as_list if is_list else f'"{placeholder}"', json.dumps(value, ensure_ascii=False))


def configure(settings: dict[str, Any]) -> None:
    """nvidia-ctk checks the names and lays out the file, but splits values at commas and colons. So it gets placeholders."""
    placeholders = {key: f"@gpuready{n}@" for n, key in enumerate(settings) if not _is_safe_as_flag(settings[key])}
    flags = [f"--set={key}={placeholders.get(key) or as_text(value)}" for key, value in settings.items()]
    rendered = run(System().which("nvidia-ctk") or "nvidia-ctk", "config", f"--config-file={CONFIG_FILE}", *flags)
    if rendered.status != 0:
        raise _invalid("nvidia-ctk rejects the settings.", rendered.stderr)
    text = rendered.stdout
    for key, placeholder in placeholders.items():
        text = _filled(text, key, placeholder, settings[key])
    if System().exists(CONFIG_FILE):
        backups.take(CONFIG_FILE)
    files.replace(CONFIG_FILE, text.encode())


def as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def use_older_schema() -> None:
    """In the unit's environment file, which counts at once. A drop-in would take a reload of systemd."""
    flags = ",".join([*cdi.feature_flags(System()), cdi.OLDER_SCHEMA])
    lines = [*System().read(cdi.ENVIRONMENT_FILE).splitlines(), "# Added by gpuready.nvidia, for an older runtime."]
    files.replace(cdi.ENVIRONMENT_FILE, "\n".join([*lines, f"{cdi.FEATURE_FLAGS}={flags}", ""]).encode())


def refresh_for_any_module() -> None:
    files.replace(cdi.DROP_IN, _RUNS_FOR_ANY_MODULE.encode())


def write_specs(paths: Iterable[str]) -> None:
    """As nvidia-cdi-refresh.service would write them."""
    environment = [f"{name}={value}" for name, value in cdi.environment(System()).items()]
    for path in paths:
        command = (System().which("nvidia-ctk") or "nvidia-ctk", "cdi", "generate", f"--output={path}")
        written = run("env", *environment, *command, timeout=_SECONDS)
        if written.status != 0:
            cause, remedy = "nvidia-ctk can't write the CDI spec.", "Check that nvidia-smi works."
            evidence = written.stderr.splitlines()[-5:]
            raise Failure(error(Code.CDI_SPEC_STALE, path, cause=cause, remedy=remedy, evidence=evidence))


def revive_refresh() -> None:
    """Its service fails while the driver is out, and after five starts systemd gives up on the path that triggers it."""
    path = REFRESH_UNITS[0]
    run("systemctl", "reset-failed", "--", REFRESH_UNITS[1])
    if services.has_failed(services.units(System(), [path]).get(path)):
        run("systemctl", "restart", "--", path)
