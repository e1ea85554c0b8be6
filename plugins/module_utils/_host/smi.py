"""What nvidia-smi says. With a GPU off the bus it hangs, so both questions together get 14 seconds."""

from __future__ import annotations

import re
from typing import TypedDict

from .pci import Gpu
from .system import System

SECONDS = 10
_DETAILS_SECONDS = 4


class Smi(TypedDict):
    path: str | None
    ran: bool
    status: int | None
    output: str


def listing(system: System, *, loaded: bool) -> Smi:
    # Run as root with no module loaded, nvidia-smi would load it, and the probe must change nothing.
    output = system.run("nvidia-smi", "-L", timeout=SECONDS) if loaded else None
    return {
        "path": system.which("nvidia-smi"),
        "ran": output is not None,
        "status": output.status if output else None,
        "output": output.text[:4000] if output else "",
    }


def mig_modes(csv: str) -> dict[str, str]:
    """By PCI address: enabled, disabled, or pending where the mode changes at the GPU's next reset."""
    rows = re.findall(r"(?im)^[0-9a-f]*([0-9a-f]{4}:\S+), *(enabled|disabled), *(enabled|disabled)\s*$", csv)
    return {address.lower(): now.lower() if now == then else "pending" for address, now, then in rows}


def with_details(system: System, gpus: list[Gpu], smi: Smi) -> list[Gpu]:
    if smi["ran"] and smi["status"] is None:
        return gpus  # the driver's files would hang too
    query = ("--query-gpu=pci.bus_id,mig.mode.current,mig.mode.pending", "--format=csv,noheader")
    answer = system.run("nvidia-smi", *query, timeout=_DETAILS_SECONDS) if smi["status"] == 0 else None
    modes = mig_modes(answer.stdout if answer else "")

    def model(gpu: Gpu) -> str | None:
        found = re.search(
            r"(?m)^Model:[ \t]*(.*\S)", system.read(f"/proc/driver/nvidia/gpus/{gpu['address']}/information")
        )
        return found.group(1) if found else None

    return [{**gpu, "model": model(gpu), "mig": modes.get(gpu["address"])} for gpu in gpus]
