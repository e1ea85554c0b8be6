"""Many trials. Each has a fresh host, and all its choices follow from its seed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from faults import kinds, races
from faults.trial import Trial
from lab import control, scenario
from lab.archive.catalog import NEWER
from lab.shell import LabError

# One for each package manager, and one that only needs the toolkit and the runtime.
SYSTEMS = {
    "ubuntu": {"os": "ubuntu", "gpus": 2, "nvswitch": True},
    "rocky": {"os": "rocky", "gpus": 1},
    "sles": {"os": "sles", "gpus": 1},
    "preinstalled": {"gpus": 2, "driver": NEWER},
}
CLUSTER = "cluster"
_HOSTS_IN_A_LAB, _AT_ONCE = 24, 2


@dataclass(frozen=True)
class Case:
    seed: int
    system: str
    fault: Callable

    @property
    def kind(self):
        return self.fault.__name__

    def __str__(self):
        return f"{self.seed:4} {self.system:<12} {self.kind:<22}"


def case(seed):
    """Each tenth has a cluster. The others take turns, so that every fault meets every system."""
    tenths, rest = divmod(seed, 10)
    if not rest:
        return Case(seed, CLUSTER, kinds.OF_A_CLUSTER[tenths % len(kinds.OF_A_CLUSTER)])
    turn = seed - tenths
    return Case(seed, list(SYSTEMS)[turn % len(SYSTEMS)], kinds.OF_A_HOST[turn % len(kinds.OF_A_HOST)])


def _outcome(case, attempt):
    try:
        outcome = attempt()
    except (AssertionError, LabError, ValueError) as broken:
        outcome = f"BROKEN: {broken}"
    print(case, outcome, flush=True)
    return outcome


def _on_hosts(cases, references):
    unmeasured = sorted({each.system for each in cases} - references.keys())
    wanted = {name: SYSTEMS[name] for name in unmeasured} | {f"h{each.seed}": SYSTEMS[each.system] for each in cases}
    with control.booted(name := scenario.of_hosts(wanted)), ThreadPoolExecutor(_AT_ONCE) as threads:
        hosts = {host.name: host for host in scenario.load(name).hosts}

        def try_out(each):
            return _outcome(
                each, partial(Trial(hosts[f"h{each.seed}"], seed=each.seed).run, each.fault, references[each.system])
            )

        references |= zip(
            unmeasured, threads.map(lambda name: Trial(hosts[name]).undisturbed(), unmeasured), strict=True
        )
        return dict(zip(cases, threads.map(try_out, cases), strict=True))


def _in_clusters(cases):
    """A lab each, so that every one is a first install."""
    control_plane, node = scenario.load("preinstalled").hosts
    with control.booted("preinstalled"):
        reference = Trial(node, control_plane.name).undisturbed()
    for each in cases:
        with control.booted("preinstalled"):
            yield each, _outcome(each, partial(Trial(node, control_plane.name, each.seed).run, each.fault, reference))


def run(seeds):
    """How each case's first run ended, or what was broken."""
    racing = [races.Race(seed) for seed in seeds if seed >= races.FIRST_SEED]
    seeds = [seed for seed in seeds if seed < races.FIRST_SEED]
    alone = [each for each in map(case, seeds) if each.system != CLUSTER]
    clustered = [each for each in map(case, seeds) if each.system == CLUSTER]
    outcomes, references = {}, {}
    for first in range(0, len(alone), _HOSTS_IN_A_LAB):
        outcomes |= _on_hosts(alone[first : first + _HOSTS_IN_A_LAB], references)
    outcomes |= dict(_in_clusters(clustered)) if clustered else {}
    return outcomes | {race: _outcome(race, attempt) for race, attempt in (races.trials(racing) if racing else ())}
