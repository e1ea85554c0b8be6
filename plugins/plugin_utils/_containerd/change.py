"""One change to containerd from end to end: read, edit, have containerd judge the edit, commit."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any

from ...module_utils._containerd import dump
from ...module_utils._diagnosis.finding import Failure, error, without_credentials
from ...module_utils._versions import numbers
from . import effects
from .config import Config, File, Request, staged, with_imports

OnHost = Callable[..., dict[str, Any]]

# The line finds values that are written with escapes or commented out; the key finds those on lines of their own.
_SECRET_LINE = re.compile(r"(?im)((?:password|token|auth|secret)[\"']?\s*=\s*)[\"'].*$")
_SECRET_KEY = re.compile(r"(?i)password|token|auth|secret|header")


def _encoded(text: str | None) -> str | None:
    """Older Ansible releases would take `{{` in a module's argument for a template."""
    return None if text is None else base64.b64encode(text.encode()).decode()


def _secrets(data: Any, *, is_secret: bool = False) -> Iterator[str]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _secrets(value, is_secret=is_secret or bool(_SECRET_KEY.search(key)))
    elif isinstance(data, list):
        for value in data:
            yield from _secrets(value, is_secret=is_secret)
    elif isinstance(data, str) and is_secret:
        yield from filter(None, data.splitlines())


def _masked(file: File) -> str:
    text = _SECRET_LINE.sub(r'\1"***"', file.content or "")
    for secret in sorted(_secrets(file.data), key=len, reverse=True):
        text = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", "***", text)
    return without_credentials(text)


def _check_possible(request: Request, found: dict[str, Any], settings: dump.Settings, path: str) -> None:
    if request.present and dump.runtimes(settings) is None:
        cause = "The config switches CRI off, so no Kubernetes handler can be added."
        remedy = "On a Kubernetes node, remove `cri` from disabled_plugins."
        raise Failure(error("containerd-cri-disabled", path, cause=cause, remedy=remedy))
    if request.present and request.enable_cdi and numbers(found["version"]) < (1, 7):
        cause = f"containerd {found['version']} has no CDI."
        raise Failure(error("cdi-unsupported", path, cause=cause, remedy="Upgrade to 1.7, or leave enable_cdi unset."))


def _validate(on_host: OnHost, files: list[File], edited: File, before: dump.Settings, request: Request) -> None:
    candidate = staged([edited if file.path == edited.path else file for file in files])
    tried = on_host(operation="try", contents=[_encoded(text) for text in candidate])
    problems = [tried["error"]] if tried["error"] else effects.surprises(before, dump.parse(tried["dump"]), request)
    if problems:
        cause = "containerd wouldn't read the edited config as it was meant, so nothing was changed."
        remedy = "Make the change by hand, and check it with `containerd config dump`."
        raise Failure(
            error("containerd-edit-rejected", edited.path, cause=cause, remedy=remedy, evidence=problems[:20])
        )


def change(options: dict[str, Any], on_host: OnHost, *, check_mode: bool, diff: bool) -> dict[str, Any]:
    present = options["state"] == "present"
    request = Request(present, options["runtime_path"], options["set_as_default"], options["enable_cdi"])
    found = on_host(operation="inspect", runtime_path=request.runtime_path if present and not check_mode else None)
    settings = dump.parse(found["dump"])
    _check_possible(request, found, settings, found["path"])

    def read(patterns: list[str]) -> list[File]:
        return [File(*each) for each in on_host(operation="read", patterns=patterns)["files"]]

    files = with_imports(File(found["path"], found["content"]), read)
    before, after = Config(files, major=numbers(found["version"])[0]).edit(request)
    edits = before != after
    if edits or effects.surprises(settings, settings, request):
        _validate(on_host, files, after, settings, request)
    # A right file under a daemon that hasn't read it is what an interrupted run leaves.
    restarts = bool(options["service"]) and (edits or found["loaded"] != dump.runtimes(settings))

    result: dict[str, Any] = {"changed": edits or restarts, "path": after.path, "restarted": restarts, "backup": None}
    if edits and diff:
        headers = {"before_header": before.path, "after_header": after.path}
        result["diff"] = {"before": _masked(before), "after": _masked(after), **headers}
    if result["changed"] and not check_mode:
        contents = {"before": _encoded(before.content), "after": _encoded(after.content)}
        result["backup"] = on_host(operation="commit", file=after.path, **contents)["backup"]
    return result
