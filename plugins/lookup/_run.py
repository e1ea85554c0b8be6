# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: _run
short_description: Tell the collection's task files what the run has planned
version_added: 0.1.0
description:
  - Private. It may change in any release.
author:
  - The gpuready.nvidia contributors (!UNKNOWN)
options:
  _terms:
    description: A host, for its own work. Without one, the schedule of the whole run.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Show the batches
  ansible.builtin.debug:
    msg: "{{ lookup('gpuready.nvidia._run').batches }}"
"""

RETURN = r"""
_raw:
  description: What the task files may read.
  type: dict
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._run.state import HostState
from ..plugin_utils._run.store import Store


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **options: Any) -> list[dict[str, Any]]:
        store = Store.of_playbook()
        schedule = store.schedule()
        return [(store.host(name) or HostState(name)).for_tasks(schedule) for name in terms] or [schedule.for_tasks()]
