"""Which of containerd's config files to edit, and what it should then say."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ...module_utils._containerd.dump import CRI_V2, CRI_V3
from ...module_utils._containerd.files import unusable
from .._data import deep_merge
from . import toml_edit

HANDLER = "nvidia"
_RUNC = {"runtime_type": "io.containerd.runc.v2"}


@dataclass(frozen=True)
class Request:
    present: bool
    runtime_path: str
    set_as_default: bool | None
    enable_cdi: bool | None


@dataclass(frozen=True)
class File:
    path: str
    content: str | None

    @cached_property
    def data(self) -> dict[str, Any]:
        try:
            return toml_edit.parse(self.content or "")
        except TOMLKitError as problem:
            raise unusable(self.path, f"It isn't valid TOML: {problem}") from None

    @property
    def imports(self) -> list[str]:
        folder = posixpath.dirname(self.path)
        return [posixpath.normpath(posixpath.join(folder, str(each))) for each in self.data.get("imports", [])]


def with_imports(root: File, read: Callable[[list[str]], list[File]]) -> list[File]:
    """The root and all that it imports, in the order in which containerd loads them."""
    loaded = {root.path: root}
    level = [root]
    while patterns := [pattern for file in level for pattern in file.imports]:
        level = [loaded.setdefault(file.path, file) for file in read(patterns) if file.path not in loaded]
    return list(loaded.values())


def staged(files: list[File]) -> list[str]:
    """The same files for a private folder, where they are numbered, and the first imports the others."""
    if not files[0].imports:
        return [files[0].content or ""]
    bodies = [toml_edit.remove(file.content or "", ("imports",)).removeprefix("\ufeff") for file in files]
    return [tomlkit.dumps({"imports": [f"{number}.toml" for number in range(1, len(files))]}) + bodies[0], *bodies[1:]]


class Config:
    def __init__(self, files: list[File], major: int) -> None:
        self._files = files
        self._merges_deeply = major >= 2

    def _cri_table(self, file: File) -> toml_edit.Table:
        # Names follow the file's version, never the binary's: those of another version are silently ignored.
        version = file.data.get("version", self._files[0].data.get("version", 1))
        return ("plugins", {0: "cri", 1: "cri", 2: CRI_V2}.get(version, CRI_V3))

    def _cri(self, file: File) -> dict[str, Any] | None:
        table = toml_edit.lookup(file.data, self._cri_table(file))
        return table if isinstance(table, dict) else None

    def _effective(self) -> dict[str, Any]:
        tables = [table for table in map(self._cri, self._files) if table is not None]
        # On containerd 1, an import replaces the whole CRI table.
        return deep_merge(*(tables if self._merges_deeply else tables[-1:]))

    def _target(self) -> File:
        """The last file that has the CRI table, as no later one can then undo the edit."""
        return next((file for file in reversed(self._files) if self._cri(file) is not None), self._files[0])

    def _additions(self, request: Request) -> dict[str, Any]:
        effective = self._effective()
        declared = toml_edit.lookup(effective, ("containerd", "runtimes")) or {}
        default = toml_edit.lookup(effective, ("containerd", "default_runtime_name")) or "runc"
        # Handlers inherit nothing, and one with another cgroup driver than the kubelet's kills its pods.
        inherited = {} if HANDLER in declared else deep_merge(_RUNC, declared.get(default, {}))
        runtimes = {HANDLER: deep_merge(inherited, {"options": {"BinaryName": request.runtime_path}})}
        if not declared and not self._merges_deeply:
            runtimes = {"runc": _RUNC, **runtimes}  # on containerd 1, declaring any handler removes the built-in one
        additions: dict[str, Any] = {"containerd": {"runtimes": runtimes}}
        if request.set_as_default:
            additions["containerd"]["default_runtime_name"] = HANDLER
        elif request.set_as_default is False and default == HANDLER:
            additions["containerd"]["default_runtime_name"] = "runc"
        if request.enable_cdi is not None and request.enable_cdi != effective.get("enable_cdi", self._merges_deeply):
            additions["enable_cdi"] = request.enable_cdi
        return _differing(additions, effective)

    def _without_handler(self, file: File) -> str | None:
        table = (*self._cri_table(file), "containerd")
        text = file.content and toml_edit.remove(file.content, (*table, "runtimes", HANDLER))
        if text and toml_edit.lookup(file.data, (*table, "default_runtime_name")) == HANDLER:
            text = toml_edit.remove(text, (*table, "default_runtime_name"))
        return text

    def edit(self, request: Request) -> tuple[File, File]:
        """The one file to change, before and after."""
        if self._files[0].content is None and request.present:
            new = File(self._files[0].path, f"version = {3 if self._merges_deeply else 2}\n")
            return self._files[0], Config([new], 2 if self._merges_deeply else 1).edit(request)[1]
        file = self._target()
        try:
            if request.present:
                text = toml_edit.set_values(file.content or "", self._cri_table(file), self._additions(request))
                return file, File(file.path, text)
            file = next((each for each in reversed(self._files) if self._without_handler(each) != each.content), file)
            return file, File(file.path, self._without_handler(file))
        except toml_edit.NotEditable:
            raise unusable(file.path, "Its CRI settings are written in a form that can't be edited safely.") from None


def _differing(wanted: dict[str, Any], current: Any) -> dict[str, Any]:
    result = {}
    for name, value in wanted.items():
        found = toml_edit.lookup(current, [name])
        if isinstance(value, dict):
            if nested := _differing(value, found):
                result[name] = nested
        elif value != found:
            result[name] = value
    return result
