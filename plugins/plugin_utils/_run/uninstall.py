"""A run of `uninstall`. Its plan is made again after each stage, so what is left of that at the end has failed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from ...module_utils._core.findings import Failure, Finding, errors
from ...module_utils._rollout.removal import RemoveTraces
from ...module_utils._rollout.traces import ReadTraces, Traces
from .._plan import host as host_plan
from .._plan.membership import with_nodes_for_hosts
from .._plan.model import Member, Observed
from .._plan.steps import described
from .._plan.uninstall import plan as uninstall
from . import plan_text
from .outcome import Outcome, Row
from .run import Run
from .state import HostState, Schedule, Stage
from .store import Store

if TYPE_CHECKING:
    from .cluster import Cluster

_COLUMNS = ("GPUS", "DRIVER", "TOOLKIT")
_HEADLINE = "Not uninstalled"
_SUCCESSES = ("nothing to remove", "would change", "removed")


def _cells(member: Member | None) -> list[str]:
    if not member or not (snapshot := member.snapshot):
        return ["-"] * len(_COLUMNS)
    driver = snapshot["driver"]["version"] and f"{snapshot['driver']['version']} ({snapshot['driver']['origin']})"
    return [str(len(snapshot["gpus"])), driver or "-", snapshot["toolkit"]["version"] or "-"]


@dataclass
class Uninstall(Run):
    traces: Traces | None = None
    first: uninstall.UninstallPlan | None = None
    left: uninstall.UninstallPlan | None = None
    obstacles: list[Finding] = field(default_factory=list)  # that a later plan has met

    @property
    def _first(self) -> uninstall.UninstallPlan:
        return cast(uninstall.UninstallPlan, self.first)  # a run that is refused comes no further

    def findings_of(self, seen: Observed) -> list[Finding]:
        return uninstall.plan(seen, self.traces)["findings"]

    def make_plan(self, cluster: Cluster | None, holder: str) -> list[Finding]:
        self.traces = cluster.run(ReadTraces(self.observed.settings["gpu_uninstall_crds"])) if cluster else None
        self.first = uninstall.plan(self.observed, self.traces)
        if refusals := errors(self.first["findings"]):
            raise Failure(*refusals)
        return self.first["findings"]

    def plan_lines(self) -> list[str]:
        of_hosts = {name: host["steps"] or ["nothing to remove"] for name, host in self._first["hosts"].items()}
        cluster = self._first["cluster"]
        return plan_text.step_lines(
            of_hosts, described([*cluster.before_hosts, *cluster.after_hosts]) if cluster else None
        )

    def has_changes(self) -> bool:
        cluster = self._first["cluster"]
        return bool(self._first["batches"] or (cluster and (cluster.before_hosts or cluster.after_hosts)))

    def schedule(self, store: Store, schedule: Schedule) -> None:
        if self.check_mode:
            return
        first, cluster = self._first, self._first["cluster"]
        schedule.batches, booked = (
            first["batches"],
            self._booked_to(dict(first["placed"]), set(first["nodes"].values())),
        )
        if cluster and cluster.before_hosts:
            schedule.stages["before_hosts"] = booked
        if cluster and cluster.after_hosts:
            schedule.stages["after_hosts"] = booked
        outside = [
            member.name for member in self.observed.members if member.has_gpu and member.name not in first["placed"]
        ]
        if any(first["hosts"][name]["steps"] for name in outside):
            schedule.lock_host = self._lock_host(outside)

    def plan_again(self, store: Store, cluster: Cluster | None) -> None:
        self.read_hosts(store)
        self.left = uninstall.plan(self.observed, self.traces)
        for name in (name for batch in self.left["batches"] for name in batch):
            with store.changing_host(name) as host:
                host.work = self.left["hosts"][name]["work"]
        self.obstacles += [finding for finding in errors(self.left["findings"]) if finding not in self.obstacles]
        with store.changing_schedule() as schedule:
            schedule.batches = self.left["batches"]
            schedule.is_stopped |= bool(self.obstacles)

    def run_stage(self, store: Store, stage: Stage, cluster: Cluster) -> None:
        if (removal := self._first["cluster"]) and stage == "before_hosts":
            self.run_steps(cluster, removal.before_hosts)
        elif removal and self.left and not self.left["batches"]:
            self.run_steps(cluster, removal.after_hosts)

    def _result(self, name: str, host: HostState) -> tuple[str, list[Finding]]:
        if not self._first["hosts"][name]["steps"] and name not in self._first["nodes"]:
            return "nothing to remove", []
        if self.check_mode:
            return "would change", []
        removal = self._first["cluster"]
        if not self.left or (removal and any(type(step) not in self.results for step in removal.before_hosts)):
            return "not reached", []
        refusals = [finding for finding in self.obstacles if finding["subject"] == name]
        findings, steps = [*host.failures, *host.warnings, *refusals], self.left["hosts"][name]["steps"]
        if steps and not errors(findings) and host.progress == "done":
            findings += host_plan.not_effective(name, steps).findings
        if errors(findings):
            return f"failed: {errors(findings)[0]['code']}", findings
        return "not reached" if steps else "removed", findings

    def _outcome(self, hosts: dict[str, HostState]) -> Outcome:
        members, removal = {member.name: member for member in self.observed.members}, self._first["cluster"]
        results = {name: self._result(name, hosts.get(name, HostState(name))) for name in self._first["hosts"]}
        rows = {
            name: Row(_cells(members.get(name)), result, result in _SUCCESSES)
            for name, (result, _findings) in results.items()
        }
        findings = [
            *(finding for _result, findings in results.values() for finding in findings),
            *self.obstacles,
            *self.failures,
            *self.results.get(RemoveTraces, {}).get("findings", []),
            *self._first["findings"],
        ]
        is_unfinished = (
            bool(removal and removal.after_hosts) and not self.check_mode and RemoveTraces not in self.results
        )
        return Outcome(_COLUMNS, rows, findings, is_unfinished, headline=_HEADLINE)

    def _refused(self, result: str) -> Outcome:
        rows = {
            member.name: Row(_cells(member), result, False) for member in with_nodes_for_hosts(self.observed).members
        }
        return Outcome(_COLUMNS, rows, [], headline=_HEADLINE)
