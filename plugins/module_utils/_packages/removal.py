"""Removing packages without taking any from a package that stays."""

from __future__ import annotations

from collections.abc import Collection

from .._host import machine, packages
from .._host.system import System
from .manager import Manager
from .transaction import require


def held() -> list[str]:
    return packages.packages(System(), machine.machine(System()))["holds"]


def release(manager: Manager, names: Collection[str]) -> None:
    if holds := [name for name in held() if name in names]:
        require(manager.unhold(holds), manager.request["part"], "The packages' holds can't be lifted.")


def unneeded(manager: Manager, names: Collection[str]) -> list[str]:
    left = set(names) & manager.installed().keys()
    while left and (needed := manager.needed(sorted(left)) & left):
        left -= needed
    return sorted(left)


def remove_unneeded(manager: Manager, names: Collection[str]) -> list[str]:
    """Returns those that have to stay."""
    if going := unneeded(manager, names):
        release(manager, going)
        require(manager.remove(going), manager.request["part"], "The packages can't be removed.")
    return sorted(set(names) & manager.installed().keys())
