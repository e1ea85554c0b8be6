"""What a GPUCluster needs of a cluster, checked before anything is changed."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Finding
from ....module_utils._core.versions import numbers
from ....module_utils._nvidia.distributions import DISTRIBUTIONS, PLAIN
from ..._data import at
from .. import host, ownership
from ..context import ClusterContext, refusal
from ..model import ROLES

KUBELET_DIR = "hostPaths.kubeletRootDir"
_OLDEST_KUBERNETES, _OLDEST_OPERATOR, _OLDEST_DRIVER = (1, 34, 2), (26, 7), (580,)


def kubelet_dir(context: ClusterContext, node: Node) -> str:
    """Under the data folder that the host's own daemon runs from."""
    runtime = at(member.snapshot, "runtime") if (member := context.members.get(node["name"])) else None
    known = DISTRIBUTIONS[at(runtime, "distribution") or node["distribution"] or PLAIN.name]
    program = known.executable.removeprefix("{data}")
    is_under_data = runtime and program != known.executable and runtime["executable"].endswith(program)
    return known.kubelet_dir.format(
        data=runtime["executable"].removesuffix(program) if runtime and is_under_data else known.data_dir
    )


def _coming_driver(context: ClusterContext, name: str) -> str | None:
    return host.plan(context.members[name], context.node_owners[name], name, ROLES)[0]["driver"]


def _unmet(cause: str, remedy: str, evidence: list[str]) -> list[Finding]:
    return [refusal(Code.DRA_UNSUPPORTED, cause, remedy, evidence)] if evidence else []


def of_the_install(context: ClusterContext) -> Iterator[Finding]:
    versions = {"the API server": context.cluster["kubernetes_version"]}
    versions |= {node["name"]: node["kubelet_version"] for node in context.nodes}
    old = [f"{name}: {version}" for name, version in versions.items() if numbers(version)[:3] < _OLDEST_KUBERNETES]
    yield from _unmet("A GPUCluster needs Kubernetes 1.34.2 or later.", "Upgrade it, or use another delivery.", old)
    too_old = [] if context.is_at_least(_OLDEST_OPERATOR) else [context.version]
    yield from _unmet("Only GPU Operator v26.7 and later has a GPUCluster.", "Raise gpu_operator_version.", too_old)
    rhcos = [node["name"] for node in context.cluster["nodes"] if node["immutable"] == "rhcos"]
    yield from _unmet(
        "On OpenShift the operator comes from OLM.", "Create the GPUCluster there; site then proves it.", rhcos
    )


def of_the_nodes(context: ClusterContext) -> Iterator[Finding]:
    """Those that are yet to offer GPUs."""
    new = [node for node in context.own_nodes if not node["resources"]]
    without_cdi = [
        f"{node['name']}: {node['runtime']}"
        for node in new
        if not ownership.can_do_cdi(node, is_configured=bool(context.members[node["name"]].snapshot))
    ]
    cause = "DRA hands out GPUs by CDI, which these nodes' runtimes lack, or which can't be switched on there."
    yield from _unmet(cause, "Upgrade them to containerd 2 or CRI-O 1.30, or use another delivery.", without_cdi)
    if context.observed.scope.is_upgrade:
        return  # it is what replaces an old driver
    drivers = {node["name"]: _coming_driver(context, node["name"]) for node in new}
    old = [f"{name}: {version}" for name, version in drivers.items() if () < numbers(version) < _OLDEST_DRIVER]
    remedy = "Set nvidia_driver_branch to 580 or later; gpuready.nvidia.upgrade replaces a driver that is there."
    yield from _unmet("A GPUCluster needs driver 580 or later.", remedy, old)


def of_kubelet_dir(context: ClusterContext, in_force: str) -> list[Finding]:
    others = [
        f"{node['name']}: {folder}" for node in context.nodes if (folder := kubelet_dir(context, node)) != in_force
    ]
    cause = f"A GPUCluster has one folder for all kubelets, {in_force}, and these keep theirs elsewhere."
    remedy = f"Link one folder to the other on those hosts, and give it as {KUBELET_DIR} in gpu_operator_values."
    return [] if at(context.asked, KUBELET_DIR) else _unmet(cause, remedy, others)
