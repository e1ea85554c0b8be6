"""What systemd says of a unit, and how its process was started."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from typing import TypedDict

from ..._core.system import System

Unit = dict[str, str]

_PROPERTIES = (
    "Id,LoadState,ActiveState,UnitFileState,MainPID,ExecStart,KillMode,InvocationID,RequiredBy,BoundBy"
    ",ConsistsOf,ExecMainStartTimestampMonotonic,NRestarts"
)
_STABLE_AFTER_SECONDS = 30


class Service(TypedDict):
    is_active: bool
    is_disabled: bool


def units(system: System, names: Iterable[str]) -> dict[str, Unit]:
    """The properties of those of the named services that exist, from one call. A name may be a pattern."""
    names = sorted(names, key=lambda name: "*" in name)
    shown = system.run("systemctl", "show", f"--property={_PROPERTIES}", "--", *names)
    if not shown or shown.status != 0:
        return {}
    blocks = [dict(line.partition("=")[::2] for line in block.splitlines()) for block in shown.stdout.split("\n\n")]
    # An alias is shown under another id, so only the matches of a pattern are named by theirs.
    exact = [name for name in names if "*" not in name]
    named = [*exact, *(block.get("Id", "").removesuffix(".service") for block in blocks[len(exact) :])]
    return {name: unit for name, unit in zip(named, blocks) if unit.get("LoadState") not in (None, "not-found")}


def is_active(unit: Unit | None) -> bool:
    return unit is not None and unit.get("ActiveState") in ("active", "activating", "reloading")


def has_failed(unit: Unit | None) -> bool:
    """Of a unit that is meant to run."""
    return unit is not None and (unit.get("ActiveState"), unit.get("UnitFileState")) == ("failed", "enabled")


def has_dependents(unit: Unit) -> bool:
    """Whether systemd restarts other services with it."""
    names = " ".join(unit.get(relation, "") for relation in ("RequiredBy", "BoundBy", "ConsistsOf"))
    return any(name.endswith(".service") for name in names.split())


def started_after_boot(unit: Unit) -> float:
    return int(unit.get("ExecMainStartTimestampMonotonic") or 0) / 1e6


def started_at(unit: Unit) -> float:
    return time.time() - time.monotonic() + started_after_boot(unit)


def state(unit: Unit) -> str:
    """In a crash loop systemd says `activating`, but `active` from each start to the next crash."""
    active_state = unit.get("ActiveState", "")
    is_looping = int(unit.get("NRestarts") or 0) > 1 and time.time() - started_at(unit) < _STABLE_AFTER_SECONDS
    return "activating" if active_state == "active" and is_looping else active_state


def summary(system: System, unit: Unit) -> Service:
    # Until its next reload, systemd doesn't see that a unit has been enabled without one.
    is_disabled = unit.get("UnitFileState") == "disabled" and not system.glob(
        f"/etc/systemd/system/*.wants/{unit.get('Id')}"
    )
    return {"is_active": unit.get("ActiveState") == "active", "is_disabled": is_disabled}


def command_line(system: System, pid: int | str | None) -> list[str]:
    return [word for word in system.read(f"/proc/{pid}/cmdline").split("\0") if word]


def arguments(system: System, unit: Unit) -> list[str]:
    """Those of its process, or else those of its unit file: the process may be down, or hide them, as K3s does."""
    running = command_line(system, unit.get("MainPID"))
    written = re.search(r"argv\[\]=(.*?) ;", unit.get("ExecStart", ""))
    if len(running) > 1 or not written:
        return running
    # A shell's -c would pass for the option that names a config.
    return re.sub(r"^\S*sh +-\w*c +(exec +)?", "", written.group(1)).split()


def environment(system: System, pid: int | str | None) -> dict[str, str]:
    return dict(entry.partition("=")[::2] for entry in system.read(f"/proc/{pid}/environ").split("\0"))


def program(system: System, pid: int | str | None) -> str:
    """After an upgrade, this is the path of the new program, which is the one that a restart would run."""
    return (system.link(f"/proc/{pid}/exe") or "").removesuffix(" (deleted)")


def options(words: list[str], *flags: str) -> list[str]:
    """The values of a Go-style option, given as `--flag value` or `--flag=value`."""
    values = []
    for word, following in zip(words, [*words[1:], ""]):
        name, equals, value = word.partition("=")
        if name.startswith("-") and name.lstrip("-") in flags:
            values.append(value if equals else following)
    return values


def option(words: list[str], *flags: str) -> str | None:
    return next(reversed(options(words, *flags)), None)
