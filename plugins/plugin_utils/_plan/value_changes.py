"""Showing the values that change, before and after. Any text may be a password, so only known kinds are shown."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._core.redaction import redacted
from .._data import leaves
from .context import MARK
from .operator.files import is_env

_PUBLIC = re.compile(
    r"(^|\.)(version|tag|repository|image|imagePullPolicy|imagePullSecrets|name|configMapName|default|strategy"
    r"|kernelModuleType|runtimeClass|priorityClassName|defaultWorkload|maxUnavailable|level|\w+Dir|rootFS)$"
    r"|\.(nodeSelector|affinity|resources)\."
    r"|\.env\[(CONTAINERD|CRIO|RUNTIME|DEVICE|NVIDIA_CONTAINER_RUNTIME)_\w+\]$"
)
_SWITCHES = ("", "true", "false")
_LONGEST, _MOST_LINES = 100, 200


def _by_path(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for path, value in leaves(values):
        if path.endswith(".env") and value and is_env(value):
            yield from ((f"{path}[{entry['name']}]", entry.get("value", entry.get("valueFrom"))) for entry in value)
        elif path.partition(".")[0] != MARK:
            yield path, value


def _shown(path: str, value: Any, unset: str) -> str:
    if value is ...:
        return unset
    is_switch = isinstance(value, bool) or value in (None, [], *_SWITCHES)
    is_bare = path.endswith(".tolerations") and '"value"' not in json.dumps(value)
    is_harmless = is_bare or isinstance(value, (int, float)) or _PUBLIC.search(path)
    assignment = f"{path.removesuffix(']')}=0"
    has_secret_name = redacted(assignment) != assignment and not path.endswith("imagePullSecrets")
    if not (is_switch or (is_harmless and not has_secret_name)):
        return "(hidden)"
    text = redacted(json.dumps(value))
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def lines(before: Mapping[str, Any], after: Mapping[str, Any], unset: str) -> list[str]:
    """Indented, as the details of a step."""
    old, new = dict(_by_path(before)), dict(_by_path(after))
    changed = sorted(path for path in {**old, **new} if old.get(path, ...) != new.get(path, ...))
    shown = [
        f"    {path}: {_shown(path, old.get(path, ...), unset)} -> {_shown(path, new.get(path, ...), unset)}"
        for path in changed[:_MOST_LINES]
    ]
    return [*shown, *([f"    ... and {len(changed) - _MOST_LINES} more"] if len(changed) > _MOST_LINES else [])]
