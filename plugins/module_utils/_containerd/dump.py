"""Reading `containerd config dump`. Hosts have no TOML parser, but a dump is one plain setting to a line."""

from __future__ import annotations

import json
import re
from typing import Any, TypedDict

Settings = dict[tuple[str, ...], Any]

CRI_V2 = "io.containerd.grpc.v1.cri"
CRI_V3 = "io.containerd.cri.v1.runtime"
DEFAULT_SOCKET = "/run/containerd/containerd.sock"

_KEY = r""""(?:[^"\\]|\\.)*"|'[^']*'|[\w-]+"""


class Runtimes(TypedDict):
    """The part of containerd's settings that decides whether a pod can have a GPU."""

    handlers: dict[str, str]  # name: the program that it runs, empty for runc
    default: str
    cdi: bool


def _value(text: str) -> Any:
    if re.fullmatch(r"'[^']*'", text):
        return text[1:-1]
    try:
        return json.loads(text)
    except ValueError:
        return text


def parse(dump: str) -> Settings:
    """Every setting by its path. A value that isn't JSON or a plain string is kept as it is written."""
    settings: Settings = {}
    table: tuple[str, ...] = ()
    for line in map(str.strip, dump.splitlines()):
        if line.startswith("["):
            table = tuple(key if key[0] not in "'\"" else _value(key) for key in re.findall(_KEY, line))
            if line.startswith("[["):
                table += (str(len({path[: len(table) + 1] for path in settings if path[: len(table)] == table})),)
        elif setting := re.fullmatch(rf"({_KEY}) = (.*)", line):
            key, value = setting.groups()
            settings[(*table, key.strip("'\""))] = _value(value)
    return settings


def cri_table(settings: Settings) -> tuple[str, ...]:
    """A dump names its tables for the binary's newest config version, whatever the file's is."""
    return ("plugins", CRI_V3 if any(path[:2] == ("plugins", CRI_V3) for path in settings) else CRI_V2)


def below(settings: Settings, *table: str) -> Settings:
    return {path[len(table) :]: value for path, value in settings.items() if path[: len(table)] == table}


def runtimes(settings: Settings) -> Runtimes | None:
    """None where CRI is switched off."""
    cri = below(settings, *cri_table(settings))
    if not cri or re.search(
        r"""['"](cri|io\.containerd\.grpc\.v1\.cri)['"]""", str(settings.get(("disabled_plugins",)))
    ):
        return None
    handlers = below(cri, "containerd", "runtimes")
    return {
        "handlers": {path[0]: handlers.get((path[0], "options", "BinaryName"), "") for path in handlers},
        "default": cri.get(("containerd", "default_runtime_name"), ""),
        "cdi": cri.get(("enable_cdi",)) is True,
    }


def socket(settings: Settings) -> str:
    newest = settings.get(("plugins", "io.containerd.server.v1.grpc", "address"))
    return str(newest or settings.get(("grpc", "address")) or DEFAULT_SOCKET)
