"""Two of site, upgrade and uninstall at once on one node, with the first killed in every other round."""

import itertools
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from lab import control
from lab.archive.catalog import OLDER
from lab.client import get, playbook, sh, start_playbook
from lab.rollouts import NEW, OLD

FIRST_SEED = 121
PAIRS = list(itertools.permutations(("site", "upgrade", "uninstall"), 2))
_LONGEST_HEAD_START, _LONGEST_LIFE = 15, 25
# The second may also come after the first, or after what a kill has left of it.
_REFUSALS = (
    "run-in-progress",
    "upgrade-in-progress",
    "upgrade-interrupted",
    "operator-absent",
    "helm-release-conflict",
    "node-not-selected",
)


@dataclass(frozen=True)
class Race:
    seed: int

    @property
    def playbooks(self):
        return PAIRS[(self.seed - FIRST_SEED) % len(PAIRS)]

    @property
    def kind(self):
        return "race, killed" if (self.seed - FIRST_SEED) // len(PAIRS) % 2 else "race"

    def __str__(self):
        return f"{self.seed:4} {self.kind:<12} {' and '.join(self.playbooks):<22}"


def _run(name, variables, *, delay=0, life=None):
    """Returns the result, unless it was killed, and the time from its lock to its release."""
    time.sleep(delay)
    running = start_playbook(name, **variables).until_task("Lock the hosts")
    locked = time.monotonic()
    if life is not None:
        time.sleep(life)
        running.kill()
        return None, (0, 0)
    running.until_task("Report on every host")
    released = time.monotonic()
    return running.result(), (locked, released)


def _recover(versions):
    """By site, after the one playbook that it names."""
    ran = playbook("site", **versions)
    if ran.status and (named := re.search(r"Remedy: .*gpuready\.nvidia\.(upgrade|uninstall)", ran.output)):
        playbook(named[1], **versions).succeeded()
        ran = playbook("site", **versions)
    assert ran.succeeded().results["gpu-1"] in ("proven", "proven earlier"), ran
    assert "unschedulable" not in get("node", "gpu-1")["spec"], "the node is left cordoned"


def _race(race):
    chance, is_old = random.Random(race.seed), OLDER in sh("gpu-1", "cat /sys/module/nvidia/version")
    kept = {"gpuready_driver_owner": "host"}
    variables = {"site": {**kept, "gpu_operator_test": "always"}, "upgrade": NEW if is_old else OLD, "uninstall": {}}
    (first, second), delay = race.playbooks, chance.uniform(0, _LONGEST_HEAD_START)
    life = chance.uniform(0, _LONGEST_LIFE) if race.kind != "race" else None
    with ThreadPoolExecutor() as threads:
        runs = [
            threads.submit(_run, first, variables[first], life=life),
            threads.submit(_run, second, variables[second], delay=delay),
        ]
    ended = [run.result() for run in runs if run.result()[0]]

    for ran in (ran for ran, _ in ended if ran.status):
        assert any(f"refused: {code}" in ran.output for code in _REFUSALS), f"it failed, and wasn't refused: {ran!r}"
    changing = sorted(span for ran, span in ended if any(ran.changed.values()))
    assert len(changing) < 2 or changing[0][1] <= changing[1][0], "both changed things at once"
    _recover({**OLD, "nvidia_container_toolkit_version": None} if "uninstall" in race.playbooks else kept)
    return "one was refused" if any(ran.status for ran, _ in ended) else "none was refused"


def trials(races):
    """In one lab, since each ends with a proven node."""
    with control.booted("pair"):
        playbook("site", **OLD).succeeded()
        for race in races:
            yield race, lambda race=race: _race(race)
