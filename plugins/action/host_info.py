# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs host_info and, only if no module could start there, finds out whether the host's Python is to blame."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule as RunModule

from ..module_utils._core.findings import Failure
from ..plugin_utils._run.old_python import diagnose_host


class ActionModule(RunModule):
    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        finding = diagnose_host(self, task_vars or {}, result)
        return Failure(finding).result() if finding else result
