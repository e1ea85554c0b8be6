"""NVIDIA's devices on the PCI bus, read from sysfs, which needs neither a driver nor lspci."""

from __future__ import annotations

from typing import TypedDict

from .._hardware import generation
from .system import System

_DEVICES = "/sys/bus/pci/devices"
_NVIDIA = "10de"
_GPU_CLASSES = ("0300", "0302")
_SWITCH_CLASS = "0680"
_FIRST_SWITCH_ID = "1ac2"  # nForce chipsets have bridges of the same class
_FIRST_CAPABILITY, _VENDOR_CAPABILITY, _HEADER_SIZE = 0x34, 0x09, 64


class Gpu(TypedDict):
    address: str
    device_id: str
    architecture: str
    bound_driver: str | None
    is_vgpu: bool
    model: str | None
    mig: str | None


def _attribute(system: System, address: str, name: str) -> str:
    return system.read(f"{_DEVICES}/{address}/{name}").lower().removeprefix("0x")


def _addresses(system: System, *classes: str) -> list[str]:
    nvidia = [address for address in system.names(_DEVICES) if _attribute(system, address, "vendor") == _NVIDIA]
    return [address for address in nvidia if _attribute(system, address, "class")[:4] in classes]


def _is_vgpu(system: System, address: str) -> bool:
    """A guest's vGPU has the physical GPU's ids, and says VF in its vendor capability."""
    path = f"{_DEVICES}/{address}/config"
    config = (system.read_bytes(path) or b"")[:256]
    if len(config) == _HEADER_SIZE:
        system.unread[path] = "only root can read past the header"
    position, seen = config[_FIRST_CAPABILITY] if len(config) > _HEADER_SIZE else 0, set()
    while position and position + 4 < len(config) and position not in seen:
        if config[position] == _VENDOR_CAPABILITY and config[position + 3 : position + 5] == b"VF":
            return True
        seen.add(position)
        position = config[position + 1]
    return False


def _gpu(system: System, address: str) -> Gpu:
    device_id = _attribute(system, address, "device")
    driver = system.link(f"{_DEVICES}/{address}/driver")
    return {
        "address": address,
        "device_id": device_id,
        "architecture": generation(device_id).name,
        "bound_driver": driver.rstrip("/").rpartition("/")[2] if driver else None,
        "is_vgpu": _is_vgpu(system, address),
        "model": None,
        "mig": None,
    }


def gpus(system: System) -> list[Gpu]:
    return [_gpu(system, address) for address in _addresses(system, *_GPU_CLASSES)]


def usable(found: list[Gpu]) -> list[Gpu]:
    """Those that aren't reserved for virtual machines."""
    return [gpu for gpu in found if gpu["bound_driver"] not in ("vfio-pci", "pci-stub")]


def nvswitches(system: System) -> list[str]:
    bridges = _addresses(system, _SWITCH_CLASS)
    return [address for address in bridges if _attribute(system, address, "device") >= _FIRST_SWITCH_ID]
