"""Printing lines as they are, which a task's result can't."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ...module_utils._core.findings import Finding, describe, merged

_FOR_PEOPLE = ("default", "awx_display", "debug", "minimal", "yaml")


def _is_for_people() -> bool:
    return str(constants.DEFAULT_STDOUT_CALLBACK).rpartition(".")[2] in _FOR_PEOPLE  # type: ignore[attr-defined]


def say(text: str) -> None:
    """Any other callback's output may have to parse."""
    Display().display(text, stderr=not _is_for_people())


def show(lines: list[str]) -> dict[str, Any]:
    """Returns what the task's result is to have of them."""
    say("\n".join(["", *lines, ""]))
    return {} if _is_for_people() else {"lines": lines}


def finding_lines(findings: Iterable[Finding]) -> list[str]:
    return [line for finding in merged(findings) for line in describe(finding)]


def codes(findings: Iterable[Finding]) -> str:
    return ", ".join(dict.fromkeys(finding["code"] for finding in findings))
