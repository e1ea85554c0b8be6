#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: _packages
short_description: Install a planned set of packages with apt, dnf or zypper, or change nothing
version_added: 0.1.0
description:
  - Private. It may change in any release.
author:
  - The gpuready.nvidia contributors (!UNKNOWN)
options:
  manager: {description: The package manager., type: str, required: true, choices: [apt, dnf, zypper]}
  request: {description: What the plan asks for., type: dict, required: true}
  proxy: {description: Proxy variables for every download., type: dict, default: {}}
  lock_timeout: {description: Seconds to wait for the package lock., type: int, required: true}
"""

EXAMPLES = r"""
- name: Install, as nvidia_driver does
  gpuready.nvidia._packages:
    manager: apt
    request: "{{ __nvidia_driver_work.packages.request }}"
    lock_timeout: 300
"""

import os
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.findings import Failure
from ..module_utils._host.packages.download import download
from ..module_utils._host.packages.managers import MANAGERS, manager_for
from ..module_utils._host.packages.replacement import Replacement
from ..module_utils._host.packages.request import Request
from ..module_utils._host.packages.transaction import Transaction
from ..module_utils._host.steps.locks import await_earlier_step


def diff(request: Request) -> list[dict[str, str]]:
    names = [*(f"{name} {request['version']}" for name in request["matched"]), *request["headers"], *request["others"]]
    added = {
        repository["file"]: repository["content"] for repository in request["repositories"] if repository["content"]
    }
    added["packages"] = "".join(f"{name}\n" for name in names)
    return [{"before": "", "after": text, "after_header": title} for title, text in added.items()]


def main() -> None:
    options: dict[str, Any] = {
        "manager": {"required": True, "choices": list(MANAGERS)},
        "request": {"type": "dict", "required": True},
        # Not the task's environment, which is on the command line and in -vvv.
        "proxy": {"type": "dict", "default": {}, "no_log": True},
        "lock_timeout": {"type": "int", "required": True},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    request = module.params["request"]
    os.environ.update(module.params["proxy"])
    if not module.check_mode:
        await_earlier_step()
    try:
        kind = Replacement if request["replaces"] else Transaction
        if module.check_mode:
            module.exit_json(changed=True, installed={}, diff=diff(request))
        transaction = kind(manager_for(module.params), download)
        installed = transaction.run()
        module.exit_json(changed=True, installed=installed, needs_reboot=transaction.needs_reboot, diff=diff(request))
    except Failure as failure:
        module.fail_json(**failure.result())


if __name__ == "__main__":
    main()
