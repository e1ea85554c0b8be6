"""Holding a candidate config to what was meant, by comparing containerd's own dumps of before and after."""

from __future__ import annotations

from ...module_utils._containerd import dump
from .config import HANDLER, Request

# A dump spells out an unset value in some places and leaves it out in others.
_UNSET: tuple[object, ...] = ("", 0, [], "podsandbox")


def _significant(settings: dump.Settings) -> dump.Settings:
    return {path: value for path, value in settings.items() if value not in _UNSET and path != ("imports",)}


def _meant(before: dump.Settings, request: Request) -> dump.Settings:
    cri = dump.cri_table(before)
    handlers, default = (*cri, "containerd", "runtimes"), (*cri, "containerd", "default_runtime_name")
    handler = dump.below(before, *handlers, HANDLER)
    meant = {path: value for path, value in before.items() if path[: len(handlers) + 1] != (*handlers, HANDLER)}
    if request.present:
        handler = handler or dump.below(before, *handlers, before.get(default, "runc"))
        handler["options", "BinaryName"] = request.runtime_path
        meant |= {(*handlers, HANDLER, *path): value for path, value in handler.items()}
    if request.present and request.enable_cdi is not None:
        meant[(*cri, "enable_cdi")] = request.enable_cdi
    if request.present and request.set_as_default:
        meant[default] = HANDLER
    elif before.get(default) == HANDLER and (request.set_as_default is False or not request.present):
        meant[default] = "runc"
    return meant


def surprises(before: dump.Settings, after: dump.Settings, request: Request) -> list[str]:
    """What the candidate would do that wasn't meant. Only names are given, since a value may be a password."""
    meant, found = _significant(_meant(before, request)), _significant(after)
    problems = [
        f"{'.'.join(path)} isn't as meant" for path in sorted({*meant, *found}) if meant.get(path) != found.get(path)
    ]
    runtimes = dump.runtimes(after)
    if runtimes and runtimes["default"] not in runtimes["handlers"]:
        problems.append(f"the default handler, {runtimes['default']}, wouldn't exist")
    return problems
