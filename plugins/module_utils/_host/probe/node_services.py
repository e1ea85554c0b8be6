"""The state of a node's kubelet and container runtime, and the errors at the end of their journals."""

from __future__ import annotations

import re
from typing import TypedDict

from ..._core.system import System
from ..._nvidia.distributions import Distribution
from .services import Unit, state

_COMPLAINT = re.compile(r"level=(error|fatal)|^[EF][0-9]{4} |[Ee]rror|[Ff]ailed|panic|^containerd: ")
_MOST_LINES = 25


class NodeService(TypedDict):
    state: str
    journal: list[str]


def _journal(system: System, name: str) -> list[str]:
    shown = system.run("journalctl", "--boot", f"--unit={name}", "--lines=300", "--output=cat", "--no-pager", timeout=5)
    lines = (line[:1000] for line in (shown.stdout if shown else "").splitlines() if _COMPLAINT.search(line))
    # A service that is restarted says the same again, at other times.
    latest: dict[str, str] = {}
    for line in reversed(list(lines)):
        latest.setdefault(re.sub(r"[0-9]+", "", line), line)
    return list(reversed(latest.values()))[-_MOST_LINES:]


def node_services(system: System, units: dict[str, Unit], distribution: Distribution | None) -> dict[str, NodeService]:
    """The runtime comes first, since the kubelet fails without it."""
    names = [*(distribution.units if distribution else ()), "kubelet"]
    own = {name: unit for name in names if (unit := units.get(name))}
    return {
        name: {"state": state(unit), "journal": _journal(system, name)}
        for name, unit in own.items()
        if unit.get("ActiveState") != "inactive" or unit.get("UnitFileState") == "enabled"
    }
