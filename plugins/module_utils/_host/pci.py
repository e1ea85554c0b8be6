"""NVIDIA GPUs on the PCI bus, read from sysfs, which needs neither a driver nor lspci."""

from __future__ import annotations

import re
from typing import TypedDict

from .system import System

_DEVICES = "/sys/bus/pci/devices"
_NVIDIA = "10de"
_GPU_CLASSES = ("0300", "0302")

# Inclusive ranges of device ids.
_ARCHITECTURES = {
    "kepler": [(0x0FA0, 0x103F), (0x1180, 0x11FF), (0x1280, 0x130B)],
    "maxwell": [(0x1340, 0x1436), (0x1613, 0x1676), (0x174D, 0x17FD)],
    "pascal": [(0x15C2, 0x15FF), (0x1725, 0x172F), (0x1B00, 0x1D56)],
    "volta": [(0x1D81, 0x1DF6)],
    "turing": [(0x1E02, 0x1FF9), (0x2182, 0x21D1)],
    "ampere": [(0x2080, 0x20FF), (0x2200, 0x223F), (0x2414, 0x25FB)],
    "hopper": [(0x2302, 0x23F0)],
    "ada": [(0x2681, 0x28F8)],
    "blackwell": [(0x2900, 0x2F58), (0x3180, 0x3340)],
    "gr10x": [(0x3000, 0x30C0)],
}


class Gpu(TypedDict):
    address: str
    device_id: str
    architecture: str
    bound_driver: str | None
    model: str | None


def architecture(device_id: str) -> str:
    number = int(device_id, 16) if re.fullmatch(r"[0-9a-f]{4}", device_id) else 0
    for name, ranges in _ARCHITECTURES.items():
        if any(first <= number <= last for first, last in ranges):
            return name
    return "unknown"


def _attribute(system: System, address: str, name: str) -> str:
    return system.read(f"{_DEVICES}/{address}/{name}").lower().removeprefix("0x")


def _gpu(system: System, address: str) -> Gpu:
    device_id = _attribute(system, address, "device")
    driver = system.link(f"{_DEVICES}/{address}/driver")
    model = re.search(r"^Model:[ \t]*(.+)", system.read(f"/proc/driver/nvidia/gpus/{address}/information"), re.M)
    return {
        "address": address,
        "device_id": device_id,
        "architecture": architecture(device_id),
        "bound_driver": driver.rstrip("/").rpartition("/")[2] if driver else None,
        "model": model.group(1).strip() if model else None,
    }


def gpus(system: System) -> list[Gpu]:
    nvidia = [address for address in system.names(_DEVICES) if _attribute(system, address, "vendor") == _NVIDIA]
    return [_gpu(system, address) for address in nvidia if _attribute(system, address, "class")[:4] in _GPU_CLASSES]
