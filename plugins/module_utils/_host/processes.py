"""The processes that hold a GPU."""

from __future__ import annotations

import contextlib
import os
import re
from typing import TypedDict

from .system import System

_GPU_DEVICE = re.compile(r"/dev/nvidia[0-9]+$")


class GpuUser(TypedDict):
    pid: int
    name: str
    in_container: bool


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
                users.append({"pid": int(pid), "name": system.read(f"/proc/{pid}/comm"), "in_container": in_container})
        except PermissionError as error:
            if os.geteuid() != 0:
                system.unread["/proc/*/fd"] = error.strerror or ""
        except OSError:
            continue  # it has ended
    return users
