#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: _containerd_config
short_description: The host's half of containerd_runtime
version_added: 0.1.0
description:
  - Private. It may change in any release; use M(gpuready.nvidia.containerd_runtime).
author:
  - The gpuready.nvidia contributors
options:
  operation: {description: What to do., type: str, required: true, choices: [inspect, read, try, commit]}
  path: {description: The root config., type: path, required: true}
  executable: {description: The containerd that reads it., type: path, required: true}
  service: {description: Its unit or nothing., type: str, required: true}
  timeout: {description: Seconds for a restart., type: int, required: true}
  runtime_path: {description: A program that must exist., type: str}
  patterns: {description: The imports to read., type: list, elements: str}
  contents: {description: The files to try in base64., type: list, elements: str}
  file: {description: The file to replace., type: str}
  before: {description: What it must hold now in base64., type: str}
  after: {description: What it is to hold in base64., type: str}
"""

EXAMPLES = ""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._containerd.operations import perform
from ..module_utils._diagnosis.finding import Failure


def main() -> None:
    options = {
        "operation": {"required": True, "choices": ["inspect", "read", "try", "commit"]},
        "path": {"type": "path", "required": True},
        "executable": {"type": "path", "required": True},
        "service": {"required": True},
        "timeout": {"type": "int", "required": True},
        "runtime_path": {},
        "patterns": {"type": "list", "elements": "str"},
        "contents": {"type": "list", "elements": "str"},
        "file": {},
        "before": {},
        "after": {},
    }
    module = AnsibleModule(options, supports_check_mode=True, no_log=True)
    try:
        module.exit_json(**perform(module.params))
    except Failure as failure:
        module.fail_json(**failure.result())


if __name__ == "__main__":
    main()
