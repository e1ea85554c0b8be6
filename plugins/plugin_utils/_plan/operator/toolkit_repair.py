"""Having the operator's toolkit install itself again on a node that has lost its program."""

from __future__ import annotations

from ....module_utils._cluster.stages import STAGES
from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._host.rules import runtime as diagnosis
from ....module_utils._operator.toolkit import RestartToolkit
from ..._data import at
from ..context import ClusterChanges, refusal
from . import config_source
from .context import OperatorContext


def _has_lost_program(context: OperatorContext, node: Node) -> bool:
    """A toolkit pod that has yet to run will install it anyway."""
    host = context.members[node["name"]].snapshot
    has_run = node["stage"] in STAGES[STAGES.index("toolkit") + 1 :] and not node["upgrade"]
    return bool(
        has_run and host and host["runtime"] and diagnosis.has_lost_program(host["runtime"], context.owners.handler)
    )


def plan(context: OperatorContext) -> ClusterChanges:
    changes, restarted = ClusterChanges(), []
    is_running = (
        context.owners.toolkit == "operator" and at(context.existing, "toolkit") and not context.is_first_install
    )
    for node in (node for node in context.own_nodes if is_running and _has_lost_program(context, node)):
        member = context.members[node["name"]]
        runtime = at(member.snapshot, "runtime")
        if not member.settings[diagnosis.CONSENT]:
            changes.findings.append(diagnosis.lost_program(runtime, context.owners.handler, member.name))
        elif not config_source.breaks_at_restart(context.observed, node, runtime):
            restarted.append(node["name"])
        elif remedy := config_source.obstacle(context):  # without one, setting the variable restarts the toolkit
            changes.findings.append(
                refusal(Code.CONTAINERD_CONFIG_VERSION, config_source.CAUSE, remedy, [node["name"]])
            )
    changes.steps = [RestartToolkit(context.namespace, restarted)] if restarted else []
    return changes


def nodes(changes: ClusterChanges) -> list[str]:
    return [name for step in changes.steps if isinstance(step, RestartToolkit) for name in step.nodes]
