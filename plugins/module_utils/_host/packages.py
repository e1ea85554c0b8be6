"""What the host's package manager has installed, and where it gets packages from."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypedDict

from .._diagnosis.finding import without_credentials
from .system import System

_OF_INTEREST = re.compile(r"nvidia|cuda")


class Source(TypedDict):
    file: str
    url: str


class Packages(TypedDict):
    manager: str | None
    architecture: str | None
    installed: dict[str, str]
    sources: list[Source]


def _stanzas(text: str) -> Iterator[dict[str, str]]:
    """The paragraphs of a Debian control file, with their field names in lower case."""
    for paragraph in re.split(r"\n[ \t]*\n", re.sub(r"(?m)^#.*\n?", "", text.replace("\r\n", "\n"))):
        fields = re.findall(r"(?m)^([\w-]+):(.*(?:\n[ \t].*)*)", paragraph)
        yield {name.lower(): value.strip() for name, value in fields}


def _apt_urls(file: str, text: str) -> list[str]:
    if not file.endswith(".sources"):
        return re.findall(r"(?m)^[ \t]*deb[ \t]+(?:\[[^\]\n]*\][ \t]*)?([^\s#]+)", text)
    enabled = [stanza for stanza in _stanzas(text) if stanza.get("enabled", "yes").lower() not in ("no", "false")]
    return [
        url for stanza in enabled if "deb" in stanza.get("types", "").split() for url in stanza.get("uris", "").split()
    ]


def _apt_sources(system: System) -> list[Source]:
    folder = "/etc/apt/sources.list.d"
    files = ["/etc/apt/sources.list", *system.glob(f"{folder}/*.list"), *system.glob(f"{folder}/*.sources")]
    return [
        {"file": file, "url": without_credentials(url)} for file in files for url in _apt_urls(file, system.read(file))
    ]


def packages(system: System) -> Packages:
    status = system.read("/var/lib/dpkg/status")
    if not status:
        return {"manager": None, "architecture": None, "installed": {}, "sources": []}
    wanted = [text for text in status.split("\n\n") if re.match(r"Package: (dpkg\n|\S*(nvidia|cuda))", text)]
    present = [stanza for stanza in _stanzas("\n\n".join(wanted)) if stanza.get("status", "").endswith(" installed")]
    return {
        "manager": "apt",
        "architecture": next((each.get("architecture") for each in present if each["package"] == "dpkg"), None),
        "installed": {
            each["package"]: each.get("version", "") for each in present if _OF_INTEREST.search(each["package"])
        },
        "sources": _apt_sources(system),
    }
