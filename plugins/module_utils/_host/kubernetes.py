"""A host's part in a Kubernetes cluster, and the container runtime that serves it."""

from __future__ import annotations

import re
from typing import TypedDict

from .._distributions import ADMIN_KUBECONFIGS, DISTRIBUTIONS, PLAIN
from . import services
from .system import System

UNITS = ("kubelet", *(unit for each in DISTRIBUTIONS for unit in each.units))


class Kubernetes(TypedDict):
    distribution: str | None
    is_node: bool
    admin_kubeconfig: str | None
    api_server: str | None


def kubernetes(system: System, units: dict[str, dict[str, str]]) -> Kubernetes:
    active = {name for name, unit in units.items() if services.is_active(unit)}
    distribution = next((each for each in DISTRIBUTIONS if active.intersection(each.units)), None)
    server = re.search(r"""server["']?:\s*["']?(https://[^\s"',]+)""", system.read("/etc/kubernetes/kubelet.conf"))
    # Another distribution's kubeconfig may be a leftover, so the running one's comes first.
    kubeconfigs = [(distribution or PLAIN).admin_kubeconfig, *ADMIN_KUBECONFIGS]
    return {
        "distribution": distribution.name if distribution else None,
        "is_node": bool(server) and "kubelet" in active,
        "admin_kubeconfig": next(filter(system.exists, kubeconfigs), None),
        "api_server": server.group(1) if server else None,
    }
