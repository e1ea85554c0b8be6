"""Picking steps out of a plan. Those that it only foresees, for a later round, count too."""

from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.steps import WaitForGpus
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube.manifests import CreateObjects, LabelNodes
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.release import HelmUpgrade
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.repair import Repair
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.steps import PlanAgain, described

_OPERANDS = "nvidia.com/gpu.deploy.operands"


def this_round(result, kind=object):
    return [step for step in (result["cluster"] or {"steps": []})["steps"] if isinstance(step, kind)]


def steps_of(result, kind):
    foreseen = [step for later in this_round(result, PlanAgain) for step in later.foreseen if isinstance(step, kind)]
    return [*this_round(result, kind), *foreseen]


def lines_of(result):
    return [line for line in described(result["cluster"]["steps"]) if not line.startswith(" ")]


def helm_of(result):
    return next((step.arguments() for step in this_round(result, HelmUpgrade)), None)


def created(result):
    return [manifest for step in this_round(result, CreateObjects) for manifest in step.manifests]


def _patches(result, *, lifts_hold):
    patches = (patch for step in this_round(result, LabelNodes) for patch in step.nodes.items())
    return {
        node: patch for node, patch in patches if (patch.get("labels", {}).get(_OPERANDS, "") is None) == lifts_hold
    }


def held(result):
    return _patches(result, lifts_hold=False)


def released(result):
    return _patches(result, lifts_hold=True)


def awaited_resources(result):
    (last,) = (wait for wait in steps_of(result, WaitForGpus) if wait.rollouts)
    return last.resources


def repairs_of(result):
    return [type(step).__name__ for step in steps_of(result, Repair)]
