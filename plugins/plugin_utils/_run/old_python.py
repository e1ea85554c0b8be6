"""Telling a host whose Python is too old, or missing, which package to install. Only a shell can ask there."""

from __future__ import annotations

import re
import shlex
from typing import Any

from ansible.plugins.action import ActionBase

from ...module_utils._core.codes import Code
from ...module_utils._core.findings import Finding, error
from ...module_utils._core.versions import numbers

_OLDEST = (3, 9)
_INSTALL = {
    "suse": "zypper install python311",
    "rhel|fedora|centos": "dnf install python3.12",
    "debian|ubuntu": "apt-get install python3",
}


def question(interpreter: str) -> str:
    named = interpreter.startswith("/")
    pythons = (
        shlex.quote(interpreter) if named else " ".join(["python3", *(f"python3.{minor}" for minor in range(9, 16))])
    )
    return f"cat /etc/os-release; for python in {pythons}; do $python -V 2>&1; done; true"


def diagnose(answer: str, host: str) -> Finding | None:
    newest = max(re.findall(r"(?m)^Python ([0-9.]+)", answer), key=numbers, default=None)
    family = " ".join(re.findall(r"(?m)^ID(?:_LIKE)?=(.*)", answer))
    if numbers(newest) >= _OLDEST or not family:
        return None
    command = next((command for pattern, command in _INSTALL.items() if re.search(pattern, family)), None)
    cause = f"The host needs Python 3.9 or later, and has {newest or 'none'}."
    remedy = f"Run `{command}` on it" if command else "Install a newer Python"
    return error(
        Code.PYTHON_TOO_OLD,
        host,
        cause=cause,
        remedy=f"{remedy}. If ansible_python_interpreter is set, name the new one.",
    )


def diagnose_host(action: ActionBase, variables: dict[str, Any], result: dict[str, Any]) -> Finding | None:
    """Only where no module could start."""
    if not result.get("failed") or "module_stderr" not in result:
        return None
    named = action._templar.template(variables.get("ansible_python_interpreter", ""))
    answer = action._low_level_execute_command(question(named), sudoable=False)["stdout"]
    return diagnose(answer, variables["inventory_hostname"])
