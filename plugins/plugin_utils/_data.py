"""Nested plain data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any


def deep_merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. Mappings are merged, and anything else is replaced, as Helm and containerd do it."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            under = merged.get(name)
            merged[name] = (
                deep_merge(under if isinstance(under, dict) else {}, value) if isinstance(value, Mapping) else value
            )
    return merged


def leaves(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that isn't a mapping, with its dotted path."""
    for name, value in data.items():
        if isinstance(value, Mapping):
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def plain(data: Any) -> Any:
    """A copy in built-in types, free of the wrappers in which Ansible holds variables."""
    if isinstance(data, Mapping):
        return {plain(name): plain(value) for name, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [plain(value) for value in data]
    if isinstance(data, str):
        return "".join(data)
    if data is None or isinstance(data, bool):
        return data
    if isinstance(data, (int, float)):
        return int(data) if isinstance(data, int) else float(data)
    return str(data)
