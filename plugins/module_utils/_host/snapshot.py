"""Everything about one host, as plain data."""

from __future__ import annotations

from typing import TypedDict

from .._distributions import PLAIN
from . import services
from .containerd import Containerd, containerd
from .driver import Driver, driver
from .kubernetes import UNITS, Kubernetes, kubernetes
from .machine import Machine, machine
from .packages import Packages, packages
from .pci import Gpu, gpus
from .processes import GpuUser, gpu_users
from .system import System
from .toolkit import Toolkit, toolkit


class Host(TypedDict):
    machine: Machine
    gpus: list[Gpu]
    gpu_users: list[GpuUser]
    driver: Driver
    toolkit: Toolkit
    packages: Packages
    kubernetes: Kubernetes
    containerd: Containerd | None
    unread: dict[str, str]


def observe(system: System) -> Host:
    found_gpus = gpus(system)
    found_packages = packages(system)
    units = services.units(system, UNITS)
    cluster = kubernetes(system, units)
    return {
        "machine": machine(system),
        "gpus": found_gpus,
        "gpu_users": gpu_users(system) if found_gpus else [],
        "driver": driver(system, found_packages),
        "toolkit": toolkit(system, found_packages),
        "packages": found_packages,
        "kubernetes": cluster,
        "containerd": containerd(system, units["containerd"]) if cluster["distribution"] == PLAIN.name else None,
        "unread": system.unread,
    }
