"""All that is read of a machine's health, wherever nvidia-smi was run: on the host, in a pod, or into a file."""

from __future__ import annotations

import re
from typing import TypedDict

from . import kernel_log, smi_report
from .smi_report import Gpu

# nvidia-smi's arguments. Only its plain table verifies the InfoROM's checksum on every driver.
QUESTIONS = (("-q", "-x"), ("nvlink", "-s"), ())
NO_ANSWER = "nvidia-smi didn't answer."
NO_POD = "No pod of the driver, the device plugin or the DRA driver runs on the node."


class Health(TypedDict):
    driver_version: str | None
    gpus: list[Gpu]
    problem: str | None  # why there are no readings
    has_corrupt_inforom: bool  # any of the GPUs
    events: list[kernel_log.Event] | None  # None: the kernel's log wasn't read


class Baseline(TypedDict):
    """What a later reading is compared with."""

    nvlinks: dict[str, int]  # by address
    events: list[str] | None


def baseline(health: Health) -> Baseline:
    nvlinks = {gpu["address"]: gpu["nvlinks"] for gpu in health["gpus"] if "nvlinks" in gpu}
    return {
        "nvlinks": nvlinks,
        "events": None if health["events"] is None else [event["line"] for event in health["events"]],
    }


def is_joining_fabric(health: Health) -> bool:
    return any(gpu.get("fabric_state") == "In Progress" for gpu in health["gpus"])


def unread(problem: str) -> Health:
    return {"driver_version": None, "gpus": [], "problem": problem, "has_corrupt_inforom": False, "events": None}


def _with_nvlinks(gpu: Gpu, status: str) -> Gpu:
    uuid = re.escape(gpu.get("uuid", "?"))
    block = re.search(rf"(?m)^GPU [0-9]+: .*{uuid}\)\s*\n((?:(?!GPU )[^\n]*\n?)*)", status)
    links = re.findall(r"Link ([0-9]+): (.*)", block[1] if block else "")
    if not links and not (block and "all links are inActive" in block[1]):
        return gpu
    dead = [int(number) for number, state in links if "inactive" in state]
    return {**gpu, "nvlinks": len(links) - len(dead), "dead_nvlinks": dead}


def _with_inforom(gpu: Gpu, warnings: list[str], *, is_alone: bool) -> Gpu:
    is_named = any(is_alone or smi_report.address_in(line) == gpu["address"] for line in warnings)
    return {**gpu, "has_corrupt_inforom": True} if is_named else gpu


def of_answers(
    report: str, nvlinks: str = "", table: str = "", log: str | None = None, fabric_started: float = 0
) -> Health:
    """From the answers to QUESTIONS, and the kernel's log."""
    try:
        gpus, problem = smi_report.gpus(report), report.strip()[-500:] or "nvidia-smi printed nothing."
    except ValueError as why:
        gpus, problem = [], f"The report can't be read: {why}."
    lost = re.search(r"Unable to determine the device handle.*", report)
    warnings = re.findall(r"infoROM is corrupted.*", table)
    return {
        "driver_version": smi_report.driver_version(report),
        "gpus": [_with_inforom(_with_nvlinks(gpu, nvlinks), warnings, is_alone=len(gpus) == 1) for gpu in gpus],
        "problem": lost.group()[:500] if lost else None if gpus else problem,
        "has_corrupt_inforom": bool(warnings),
        "events": None if log is None else kernel_log.events(log, fabric_started),
    }
