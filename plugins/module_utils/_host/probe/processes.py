"""The processes that hold a GPU."""

from __future__ import annotations

import contextlib
import os
import re
from typing import TypedDict

from ..._core.system import System

_GPU_DEVICE = re.compile(r"/dev/nvidia[0-9]+$")
# They are stopped and started with the driver. The kernel keeps 15 characters of a name.
_OF_THE_STACK = (
    *("nvidia-persiste", "nv-fabricmanage", "nvidia-imex", "nvidia-powerd", "nvidia-gridd", "nv-hostengine", "nvsm"),
    *("dcgm-exporter", "nvidia-device-p", "gpu-feature-dis", "nvidia-mig-mana", "mps-control-dae"),
    *("gpu-kubelet-plu", "compute-domain-"),
)


class GpuUser(TypedDict):
    pid: int
    name: str
    in_container: bool
    in_docker: bool  # a container of Docker's that is no pod's


def is_dockers(cgroups: str) -> bool:
    return bool(re.search(r"(?m)/docker[-/][0-9a-f]{64}(\.scope)?$", cgroups)) and "kubepods" not in cgroups


def _holds_gpu(pid: str) -> bool:
    # Not through System: a busy node has a million descriptors, and their links aren't paths to follow.
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            if _GPU_DEVICE.match(os.readlink(f"/proc/{pid}/fd/{descriptor}")):
                return True
    return False


def gpu_users(system: System) -> list[GpuUser]:
    users: list[GpuUser] = []
    for pid in system.names("/proc", "[0-9]*") if system.live else []:
        try:
            if _holds_gpu(pid):
                in_container = system.link(f"/proc/{pid}/ns/pid") != system.link("/proc/self/ns/pid")
                name, in_docker = system.read(f"/proc/{pid}/comm"), is_dockers(system.read(f"/proc/{pid}/cgroup"))
                users.append({"pid": int(pid), "name": name, "in_container": in_container, "in_docker": in_docker})
        except PermissionError as error:
            if os.geteuid() != 0:
                system.unread["/proc/*/fd"] = error.strerror or ""
        except OSError:
            continue  # it has ended
    return users


def at_risk(users: list[GpuUser], *, containers: bool, others: bool) -> list[GpuUser]:
    """The users' own processes, of these two kinds."""
    chosen = (process for process in users if (containers if process["in_container"] else others))
    return [process for process in chosen if not process["name"].startswith(_OF_THE_STACK)]
