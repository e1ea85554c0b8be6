"""Isolation under a ClusterPolicy, whose toolkit may be the operator's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding
from ....module_utils._nvidia.isolation import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
    FIRST_WITH_CDI_ALONE,
    SETTING,
    STRATEGY,
    is_off,
    variable,
)
from ..._data import at
from ..context import refusal
from ..isolation import BY_CDI, MOUNTS, Isolation
from ..model import Member, Owners
from . import config_source
from .context import OperatorContext


class OperatorIsolation(Isolation):
    _STRATEGY_VALUE = f"devicePlugin.env {STRATEGY}={MOUNTS}"

    def __init__(
        self, context: OperatorContext, derived: dict[str, Any], is_refused: Callable[[Member, Owners], bool]
    ) -> None:
        """`derived` are the values so far, by dotted path."""
        self._derived, path = derived, "devicePlugin.enabled"
        has_plugin = at(context.asked, path, default=derived.get(path, at(context.policy, path, default=True)))
        super().__init__(context, is_refused, has_plugin=bool(has_plugin))

    def _in_force(self, section: str, name: str) -> str | None:
        return variable(self._context.policy.get(section), name) or variable(self._context.stored.get(section), name)

    def _choose_strategy(self) -> str:
        context, in_force = self._context, self._in_force("devicePlugin", STRATEGY)
        if context.owners.cdi and not context.is_at_least(FIRST_WITH_CDI_ALONE):
            return "envvar,cdi-annotations"
        if chosen := variable(context.asked.get("devicePlugin"), STRATEGY) or (None if context.is_ours else in_force):
            return chosen
        return BY_CDI if context.owners.cdi else self._without_cdi(in_force)

    def _is_isolated(self, node: Node | None) -> bool:
        if at(self._context.existing, "toolkit"):
            return is_off(self._in_force("toolkit", ACCEPTS_VARIABLE))
        return super()._is_isolated(node)

    @cached_property
    def _isolates_operators(self) -> bool | None:
        asked = next(iter(self._asked - {None}), None)
        # While an upgrade changes the owner, the hosts tell what there is.
        nodes: list[Node | None] = [*self._context.own_nodes] or [None]
        return next((verdict for node in nodes if (verdict := self._isolates(asked, node)) is not True), True)

    def values(self) -> dict[str, Any]:
        """By dotted path, each list of variables with those that it had."""
        context, of_toolkit, of_plugin = self._context, {}, {}
        if self._uses_mounts and context.is_ours:
            of_plugin[STRATEGY] = self.strategy
        if self._is_operators:
            if self._isolates_operators:
                of_toolkit[ACCEPTS_VARIABLE] = "false"
            elif self._isolates_operators is False and self._is_isolated(None):
                # A run on part of the inventory removes no value.
                of_toolkit |= {ACCEPTS_VARIABLE: "true"} if context.observed.scope.is_partial else {}
            if self._uses_mounts and (context.is_ours or of_toolkit):
                of_toolkit[ACCEPTS_MOUNTS] = "true"
        return {
            path: [*self._derived.get(path, []), *({"name": name, "value": value} for name, value in env.items())]
            for path, env in (("toolkit.env", of_toolkit), ("devicePlugin.env", of_plugin))
            if env
        }

    def _left_open(self) -> list[str]:
        if not self._is_operators:
            return super()._left_open()
        has_nri = config_source.uses_nri(self._context.observed)
        is_settled = self._asked != {None} or self._isolates_operators or self._is_isolated(None) or has_nri
        return [] if is_settled else ["operator"]

    def findings(self) -> Iterator[Finding]:
        if self._is_operators and {True, False} <= self._asked:
            cause = f"{SETTING} differs between hosts, and the operator's toolkit has one config for them all."
            yield refusal(Code.SETTING_INVALID, cause, "Give every GPU host the same value.")
        elif self._is_operators and True in self._asked and self._uses_variable:
            cause = f"The device plugin hands out GPUs by the variable that {SETTING} would disable."
            yield refusal(Code.SETTING_INVALID, cause, f"Turn CDI on, or give devicePlugin.env {STRATEGY}={MOUNTS}.")
        else:
            yield from super().findings()
