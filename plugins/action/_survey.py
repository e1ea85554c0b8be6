# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: refuse bad settings, and tell where the cluster's kubeconfig is."""

from __future__ import annotations

import sys
from typing import Any

from ..module_utils._diagnosis.finding import Failure, errors, merged
from ..plugin_utils._action import ControllerAction
from ..plugin_utils._plan import access, observed
from ..plugin_utils._requirements import require


def _python_of(delegate: str, variables: dict[str, Any]) -> str:
    """On the controller, the kubernetes client is wherever Ansible itself is installed."""
    if delegate == access.CONTROLLER:
        return sys.executable
    known = delegate in variables["groups"]["all"] and variables["hostvars"][delegate].get("ansible_python_interpreter")
    return str(known or "auto_silent")


class ActionModule(ControllerAction):
    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        require("tomlkit")
        found = observed.hosts(variables, variables["ansible_play_batch"])
        if errors(found.findings):
            raise Failure(*merged(found.findings))
        survey = access.locate(found, variables["groups"]["all"], lambda host: observed.address_of(variables, host))
        return {**survey, "python": _python_of(survey["delegate"], variables)}
