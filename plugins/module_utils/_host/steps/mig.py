"""A host's MIG layout, which unloading the driver erases."""

from __future__ import annotations

import re
from typing import TypedDict

from ..._core.codes import Code
from ..._core.findings import Failure, error
from ..._core.system import run

_SECONDS = 120


class Instance(TypedDict):
    placed: str  # as `nvidia-smi mig -cgi` takes it: PROFILE:START
    compute: list[str]  # the profiles of its compute instances


Layout = dict[str, list[Instance]]  # by the index of each GPU that has MIG on


def _numbered(instances: str) -> dict[tuple[str, str], str]:
    rows = re.findall(r"(?m)^\| +([0-9]+) +MIG \S+ +([0-9]+) +([0-9]+) +([0-9]+):", instances)
    return {(gpu, number): f"{profile}:{start}" for gpu, profile, number, start in rows}


def parse(modes: str, instances: str, compute: str) -> Layout:
    layout: Layout = {gpu: [] for gpu in re.findall(r"(?m)^([0-9]+), *Enabled", modes)}
    inner = re.findall(r"(?m)^\| +([0-9]+) +([0-9]+) +MIG \S+ +([0-9]+)", compute)
    for key, placed in sorted(_numbered(instances).items(), key=lambda instance: instance[1]):
        profiles = sorted((profile for *owner, profile in inner if tuple(owner) == key), reverse=True)
        layout.setdefault(key[0], []).append({"placed": placed, "compute": profiles})
    return layout


def _listed(*arguments: str) -> str:
    return run("nvidia-smi", *arguments, timeout=_SECONDS).stdout


def read() -> Layout:
    modes = _listed("--query-gpu=index,mig.mode.current", "--format=csv,noheader")
    return parse(modes, _listed("mig", "-lgi"), _listed("mig", "-lci")) if "Enabled" in modes else {}


def _divide(gpu: str, instances: list[Instance]) -> list[str]:
    def smi(*arguments: str) -> str:
        return run("nvidia-smi", *arguments, "-i", gpu, timeout=_SECONDS).text

    said = [smi("-mig", "1")]
    for destroy in ("-dci", "-dgi"):  # what an attempt that was interrupted has made
        smi("mig", destroy)
    said += [smi("mig", "-cgi", ",".join(instance["placed"] for instance in instances))] if instances else []
    numbers = {placed: key[1] for key, placed in _numbered(_listed("mig", "-lgi")).items() if key[0] == gpu}
    made = (instance for instance in instances if instance["compute"] and instance["placed"] in numbers)
    return [
        *said,
        *(smi("mig", "-gi", numbers[instance["placed"]], "-cci", ",".join(instance["compute"])) for instance in made),
    ]


def restore(layout: Layout) -> None:
    now = read() if layout else {}
    said = [line for gpu, instances in layout.items() if now.get(gpu) != instances for line in _divide(gpu, instances)]
    now = read() if said else now
    if wrong := [gpu for gpu, instances in layout.items() if now.get(gpu) != instances]:
        cause = f"The MIG layout of GPU {', '.join(wrong)} can't be put back."
        remedy = "Check that the driver has the same MIG profiles."
        raise Failure(error(Code.MIG_CONFIG_FAILED, "driver", cause=cause, remedy=remedy, evidence=said[-10:]))
