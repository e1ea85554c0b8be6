# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Private: fetch the kubeconfig into a file that lasts as long as the run."""

from __future__ import annotations

import base64
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._core.findings import Failure
from ..plugin_utils._data import plain
from ..plugin_utils._plan.model import CONTROLLER
from ..plugin_utils._run.action import Action, Variables
from ..plugin_utils._run.kubeconfig import LARGEST, Kubeconfig, unreadable
from ..plugin_utils._run.observed import address_of
from ..plugin_utils._run.state import Access


class ActionModule(Action):
    def _from_controller(self, path: str, context: str | None) -> Kubeconfig:
        if not os.path.isfile(path):
            raise unreadable(path, "There is no such file.")
        if os.path.getsize(path) > LARGEST:
            raise unreadable(path, "It is larger than 16 MiB, the most that is read.")
        try:
            with open(self._loader.get_real_file(path, decrypt=True), "rb") as file:
                kubeconfig = Kubeconfig(file.read(), path, context)
        except (AnsibleError, OSError) as problem:
            raise unreadable(path, f"It can't be read: {problem}") from None
        finally:
            self._loader.cleanup_all_tmp_files()
        kubeconfig.anchor_files(os.path.dirname(path))
        return kubeconfig

    def _from_control_plane(self, access: Access, variables: Variables) -> Kubeconfig:
        host = str(access.control_plane)
        try:
            path = access.kubeconfig or self._admin_kubeconfig(variables)
            content = path and self.call_quietly("ansible.legacy.slurp", {"src": path}, variables)["content"]
        except AnsibleConnectionFailure as problem:
            raise unreadable(host, f"The control plane can't be reached: {problem.message}") from None
        except Failure as failure:
            raise unreadable(host, f"Its admin kubeconfig can't be read: {failure.findings[0]['cause']}") from None
        if not content:
            raise unreadable(host, "It has no admin kubeconfig.")
        kubeconfig = Kubeconfig(base64.b64decode(content), f"{host}:{path}", access.context)
        kubeconfig.anchor_files(None)
        is_controller = self._connection.transport == "local" and access.delegate == CONTROLLER
        if access.delegate != host and not is_controller:
            kubeconfig.reach_at(address_of(variables, host))
        return kubeconfig

    def _admin_kubeconfig(self, variables: Variables) -> str | None:
        """Of a host that is outside the play, and so hasn't been examined."""
        path: str | None = self.call_quietly("gpuready.nvidia.host_info", {}, variables)["kubernetes"][
            "admin_kubeconfig"
        ]
        return path

    def _fetch(self, access: Access, variables: Variables) -> Access:
        if access.control_plane:
            kubeconfig = self._from_control_plane(access, variables)
        elif access.delegate == CONTROLLER:
            kubeconfig = self._from_controller(str(access.kubeconfig), access.context)
        else:
            return access
        (path := self.store.folder / "kubeconfig").touch(mode=0o600)
        path.write_text(kubeconfig.text(), "utf-8")
        return replace(access, kubeconfig=str(path), context=None, is_lent=access.delegate != CONTROLLER)

    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        with self.store.changing_run() as run, self.store.changing_schedule() as schedule:
            try:
                schedule.access = schedule.access and self._fetch(schedule.access, variables)
            except Failure as failure:
                schedule.access, run.refusal = None, plain(failure.findings)
        return {}
