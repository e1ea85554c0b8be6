#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: operator_wait
short_description: Wait until nodes really offer GPUs
version_added: 0.1.0
description:
  - Waits until every expected node has passed all the stages that M(gpuready.nvidia.cluster_info) reports, and has
    stayed there briefly. It changes nothing, and also serves a device plugin alone and DRA.
  - A driver that is building, or a handler that is missing until the toolkit is up, is waited for. Trouble with
    monitoring is only a warning.
author:
  - The gpuready.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpuready.nvidia._attributes
  - gpuready.nvidia._attributes.cluster
  - gpuready.nvidia._waiting
  - gpuready.nvidia._cluster
options:
  namespace:
    description: The GPU Operator's namespace. By default it is found, as is a device plugin or a DRA driver in any other.
    type: str
  nodes:
    description:
      - The nodes that must offer GPUs. By default, those that are known to have one, and at least one.
    type: list
    elements: str
    default: []
  resources:
    description:
      - For each named node, exactly the GPU resources that it must offer, with their counts.
      - Use it after a change of MIG layout or sharing, when the node still offers its old resources.
    type: dict
    default: {}
  rollouts:
    description:
      - Also wait until a pod of the newest revision is ready for Node Feature Discovery, and is ready or has failed for
        each monitoring DaemonSet that has been changed. Use it after a change of the Helm values.
    type: bool
    default: false
    version_added: 0.2.0
  allow_no_gpu_nodes:
    description: Succeed in a cluster that has no GPU node, once all else is ready. RV(findings) then has C(no-gpu-nodes).
    type: bool
    default: false
    version_added: 0.2.0
  timeout:
    description: Seconds to wait. The default outlasts the 21 minutes that a driver pod may take to build. V(0) looks once.
    type: int
    default: 1500
  steady:
    description: Seconds for which all must stay ready. Just after a change, the old pods still look ready.
    type: float
    default: 3
"""

EXAMPLES = r"""
- name: Wait for the new nodes' GPUs
  gpuready.nvidia.operator_wait:
    kubeconfig: ~/.kube/production
    nodes: [gpu-7, gpu-8]
    resources:
      gpu-8: {nvidia.com/mig-1g.10gb: 56}
"""

RETURN = r"""
nodes:
  description: The nodes with their C(stage) and C(resources), as M(gpuready.nvidia.cluster_info) returns them.
  returned: when the API answered
  type: list
  elements: dict
elapsed:
  description: Seconds waited.
  returned: when the API answered
  type: float
progress:
  description: The last 200 lines that were shown.
  returned: when the API answered
  type: list
  elements: str
findings:
  description: What is wrong, causes first. Each has C(code), C(severity), C(subject), C(evidence), C(cause) and C(remedy).
  returned: always
  type: list
  elements: dict
"""

from typing import Any

from ..module_utils._cluster.steps import WaitForGpus
from ..module_utils._core.codes import Code
from ..module_utils._core.findings import Failure, error
from ..module_utils._kube.api import run_module
from ..module_utils._kube.steps import Context, Result


def _counts(resources: dict[str, Any]) -> dict[str, dict[str, int]]:
    try:
        return {
            node: {name: int(count) for name, count in counts.items() if int(count)}
            for node, counts in resources.items()
        }
    except (AttributeError, TypeError, ValueError):
        cause, remedy = "It must give each node a mapping of resource names to whole numbers.", "Correct the option."
        raise Failure(error(Code.SETTING_INVALID, "resources", cause=cause, remedy=remedy)) from None


def wait_for_gpus(context: Context, options: dict[str, Any]) -> Result:
    given = {
        name: options[name]
        for name in ("namespace", "nodes", "timeout", "rollouts", "steady", "await_retry", "allow_no_gpu_nodes")
    }
    return WaitForGpus(**given, resources=_counts(options["resources"])).run(context)


def main() -> None:
    options = {
        "allow_no_gpu_nodes": {"type": "bool", "default": False},
        "await_retry": {"type": "bool", "default": False},
        "detach": {"type": "bool", "default": False},
        "namespace": {"type": "str"},
        "nodes": {"type": "list", "elements": "str", "default": []},
        "resources": {"type": "dict", "default": {}},
        "rollouts": {"type": "bool", "default": False},
        "timeout": {"type": "int", "default": 1500},
        "steady": {"type": "float", "default": 3},
    }
    run_module(options, wait_for_gpus)


if __name__ == "__main__":
    main()
