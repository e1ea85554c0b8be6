# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: refuse bad settings, and tell where the cluster's kubeconfig is."""

from __future__ import annotations

import os
import sys
from functools import partial
from typing import Any, ClassVar

from ..module_utils._diagnosis.finding import Failure, error, errors, merged
from ..plugin_utils._action import ControllerAction
from ..plugin_utils._plan import access, observed
from ..plugin_utils._plan.model import CONTROLLER
from ..plugin_utils._requirements import require


def _python_of(delegate: str, variables: dict[str, Any]) -> str:
    """On the controller, the kubernetes client is wherever Ansible itself is installed."""
    if delegate == CONTROLLER:
        return sys.executable
    known = delegate in variables["groups"]["all"] and variables["hostvars"][delegate].get("ansible_python_interpreter")
    return str(known or "auto_silent")


def _check_inventory(sources: list[str]) -> None:
    """Ansible takes a mistyped path for an empty inventory, which here would mean every node of the cluster."""
    for source in (each for each in sources if "," not in each and each != "/etc/ansible/hosts"):
        if not os.path.exists(source):
            cause, remedy = f"There is no inventory {source}.", "Correct its path. For a cluster-only run, give none."
            raise Failure(error("setting-invalid", "inventory", cause=cause, remedy=remedy))


class ActionModule(ControllerAction):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {"is_lenient": {"type": "bool", "required": True}}

    def act(self, arguments: dict[str, Any], variables: dict[str, Any]) -> dict[str, Any]:
        require("tomlkit")
        found = observed.hosts(variables, variables["ansible_play_batch"])
        if errors(found.findings):
            raise Failure(*merged(found.findings))
        if found.is_cluster_only and not arguments["is_lenient"]:
            _check_inventory(variables.get("ansible_inventory_sources", []))
        address_of = partial(observed.address_of, variables)
        survey = access.locate(found, variables["groups"]["all"], address_of, even_without_gpus=arguments["is_lenient"])
        return {**survey, "python": _python_of(survey["delegate"], variables)}
