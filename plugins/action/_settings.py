# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: one host's settings, checked. What is wrong is returned, so that all hosts' faults make one message."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleError

from ..plugin_utils._action import ControllerAction
from ..plugin_utils._data import plain
from ..plugin_utils._plan.settings import resolve


class ActionModule(ControllerAction):
    def _evaluate(self, value: Any) -> Any:
        try:
            return plain(self._templar.template(value))
        except AnsibleError as problem:
            raise ValueError(f"can't be evaluated: {problem.message}") from None

    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        given, findings = resolve(variables, self._evaluate, variables["inventory_hostname"])
        return {"given": given, "findings": findings}
