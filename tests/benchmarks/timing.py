"""Timing commands on the lab's controller."""

import os
import statistics
import subprocess
import time
from dataclasses import dataclass

from lab import control, paths, released
from lab.shell import LabError


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float  # on the controller
    mebibytes: float  # the peak of its largest process


def once(command):
    log, start = paths.STATE / "benchmark.log", time.monotonic()
    environment = {**os.environ, "ANSIBLE_INVENTORY": str(paths.INVENTORY)}
    with log.open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        _, status, usage = os.wait4(subprocess.Popen(control.inside(*command), env=environment, **streams).pid, 0)
    if status:
        raise LabError(f"{command} failed:\n{log.read_text()[-3000:]}")
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def side_by_side(commands, rounds):
    """Prints each one's median against the first's. They take turns, so that a busy minute slows all alike."""
    turns = [[once(command) for command in commands.values()] for _ in range(rounds)]
    medians = [statistics.median(each.seconds for each in own) for own in zip(*turns, strict=True)]
    for name, seconds, own in zip(commands, medians, zip(*turns, strict=True), strict=True):
        peak = max(each.mebibytes for each in own)
        print(f"  {name:<32} {seconds:6.1f} s {seconds / medians[0]:6.2f}x {peak:6.0f} MiB", flush=True)
    return dict(zip(commands, medians, strict=True))


def as_released(command):
    return (*(f"{name}={value}" for name, value in released.environment().items()), *command)
