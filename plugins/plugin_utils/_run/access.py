"""How a run reaches its cluster. The controller's current context is never one of the ways."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from urllib.parse import urlsplit

from ...module_utils._core.codes import Code
from ...module_utils._core.findings import Failure, error
from .._plan.helm import is_local
from .._plan.model import CONTROLLER, Observed
from .state import Access


def _control_plane(observed: Observed, inventory: Iterable[str], address_of: Callable[[str], str]) -> str | None:
    if named := observed.settings["gpuready_control_plane"]:
        if named not in inventory:
            cause = f"gpuready_control_plane is {named}, which isn't a host of the inventory."
            raise Failure(error(Code.SETTING_INVALID, "inventory", cause=cause, remedy="Correct the variable."))
        return str(named)
    probed = {member.name: member.snapshot["kubernetes"] for member in observed.members if member.snapshot}
    if name := next((name for name, probe in probed.items() if probe["admin_kubeconfig"]), None):
        return name
    # With --limit the control plane isn't in the play, but the kubelets know its address.
    servers = {
        urlsplit(probe["api_server"]).hostname for probe in probed.values() if probe["api_server"] and probe["is_node"]
    }
    others = (name for name in inventory if name not in probed) if servers else ()
    return next((name for name in others if servers & {name, address_of(name)}), None)


def _is_path(chart: str, delegate: str) -> bool:
    """Helm also reads charts/gpu-operator as a path, if there is one. A bare name is always the repository's."""
    return is_local(chart) or (
        delegate == CONTROLLER and ("/" in chart or chart.endswith(".tgz")) and os.path.exists(chart)
    )


def _on(delegate: str, path: str) -> str:
    """On the controller, a relative path is the user's own: relative to where Ansible was started."""
    return os.path.abspath(os.path.expanduser(path)) if delegate == CONTROLLER else path


def local_chart(observed: Observed, chart: str) -> str | None:
    delegate = observed.settings["gpuready_cluster_delegate"]
    return _on(delegate, chart) if _is_path(chart, delegate) else None


def locate(
    observed: Observed, inventory: Iterable[str], address_of: Callable[[str], str], *, even_without_gpus: bool = False
) -> Access | None:
    settings = observed.settings
    delegate, context = settings["gpuready_cluster_delegate"], settings["gpuready_context"]
    if given := settings["gpuready_kubeconfig"]:
        return Access(delegate, None, _on(delegate, given), context)
    may_have_gpus = any(member.has_gpu or member.is_node_only or member.is_board for member in observed.members)
    is_wanted = even_without_gpus or may_have_gpus or settings["gpuready_allow_no_gpu_nodes"]
    if not (control_plane := _control_plane(observed, inventory, address_of) if is_wanted else None):
        return None
    snapshot = next((member.snapshot for member in observed.members if member.name == control_plane), None)
    return Access(delegate, control_plane, snapshot["kubernetes"]["admin_kubeconfig"] if snapshot else None, context)
