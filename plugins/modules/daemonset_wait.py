#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: daemonset_wait
short_description: Wait until DaemonSets are really rolled out
version_added: 0.1.0
description:
  - Waits until the DaemonSets exist, their controller has seen their latest spec, and each of their pods is current
    and ready. It works for any DaemonSet and either update strategy, and changes nothing.
  - A DaemonSet that doesn't exist, that wants no pod, or that keeps being recreated is not ready.
author:
  - The gpuready.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpuready.nvidia._attributes
  - gpuready.nvidia._attributes.cluster
  - gpuready.nvidia._waiting
  - gpuready.nvidia._cluster
options:
  namespace:
    description: The DaemonSets' namespace.
    type: str
    required: true
  name:
    description: The DaemonSet's name. Give this or O(label_selectors).
    type: str
  label_selectors:
    description: Waits for every DaemonSet that matches all of these, and for at least one.
    type: list
    elements: str
  nodes:
    description: Waits for a pod on each of these nodes, and ignores the others. By default, for the whole rollout.
    type: list
    elements: str
    default: []
  timeout:
    description: Seconds to wait. V(0) looks once.
    type: int
    default: 600
  allow_empty:
    description: Accept a DaemonSet that wants no pod.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Wait for the device plugin
  gpuready.nvidia.daemonset_wait:
    kubeconfig: ~/.kube/production
    namespace: gpu-operator
    name: nvidia-device-plugin-daemonset
"""

RETURN = r"""
nodes:
  description: For each DaemonSet and node, the node's C(name), the C(daemonset), its C(pod) there, and whether that is C(ready).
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

from ..module_utils._cluster.steps import WaitForDaemonSets
from ..module_utils._kube.api import run_module
from ..module_utils._kube.steps import Context, Result


def wait_for_rollout(context: Context, options: dict[str, Any]) -> Result:
    given = {name: options[name] for name in ("namespace", "name", "nodes", "timeout", "allow_empty", "await_retry")}
    return WaitForDaemonSets(**given, label_selectors=options["label_selectors"] or []).run(context)


def main() -> None:
    options = {
        "await_retry": {"type": "bool", "default": False},
        "detach": {"type": "bool", "default": False},
        "namespace": {"type": "str", "required": True},
        "name": {"type": "str"},
        "label_selectors": {"type": "list", "elements": "str"},
        "nodes": {"type": "list", "elements": "str", "default": []},
        "timeout": {"type": "int", "default": 600},
        "allow_empty": {"type": "bool", "default": False},
    }
    one_way = [("name", "label_selectors")]
    run_module(options, wait_for_rollout, required_one_of=one_way, mutually_exclusive=one_way)


if __name__ == "__main__":
    main()
