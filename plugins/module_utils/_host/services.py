"""What systemd says of a unit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypedDict

from .system import System

_PROPERTIES = "Id,LoadState,ActiveState,UnitFileState,MainPID,KillMode,InvocationID"


class Service(TypedDict):
    is_active: bool
    is_disabled: bool


def units(system: System, names: Iterable[str]) -> dict[str, dict[str, str]]:
    """The properties of those of the named services that exist, from one call."""
    names = list(names)
    shown = system.run("systemctl", "show", f"--property={_PROPERTIES}", "--", *names)
    if not shown or shown.status != 0:
        return {}
    blocks = [dict(line.partition("=")[::2] for line in block.splitlines()) for block in shown.stdout.split("\n\n")]
    return {name: unit for name, unit in zip(names, blocks) if unit.get("LoadState") not in (None, "not-found")}


def is_active(unit: dict[str, str] | None) -> bool:
    return unit is not None and unit.get("ActiveState") in ("active", "activating", "reloading")


def summary(unit: dict[str, str]) -> Service:
    return {"is_active": unit.get("ActiveState") == "active", "is_disabled": unit.get("UnitFileState") == "disabled"}


def command_line(system: System, unit: dict[str, str]) -> list[str]:
    return system.read(f"/proc/{unit.get('MainPID')}/cmdline").rstrip("\0").split("\0")


def option(arguments: list[str], *flags: str) -> str | None:
    """The value of a Go-style option, given as `--flag value` or `--flag=value`."""
    for argument, following in zip(arguments, [*arguments[1:], None]):
        name, equals, value = argument.partition("=")
        if name.startswith("-") and name.lstrip("-") in flags:
            return value if equals else following
    return None
