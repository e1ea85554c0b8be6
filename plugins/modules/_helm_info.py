#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: _helm_info
short_description: Read a Helm release and a chart's version, and say why that can't be done
version_added: 0.1.0
description:
  - Private. It may change in any release.
author:
  - The gpuready.nvidia contributors
options:
  kubeconfig: {description: The kubeconfig., type: path, required: true}
  context: {description: Its context., type: str}
  release_name: {description: The release to read., type: str}
  release_namespace: {description: Its namespace., type: str}
  chart_ref: {description: The chart to read., type: path}
  chart_repo_url: {description: Its repository., type: str}
  chart_version: {description: Its version., type: str}
"""

EXAMPLES = ""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cluster.helm import inspect
from ..module_utils._diagnosis.finding import Failure


def main() -> None:
    options: dict[str, Any] = {
        name: {} for name in ("context", "release_name", "release_namespace", "chart_repo_url", "chart_version")
    }
    options |= {"kubeconfig": {"type": "path", "required": True}, "chart_ref": {"type": "path"}}
    module = AnsibleModule(options, supports_check_mode=True)
    try:
        module.exit_json(**inspect(module.params))
    except Failure as failure:
        module.fail_json(**failure.result())


if __name__ == "__main__":
    main()
