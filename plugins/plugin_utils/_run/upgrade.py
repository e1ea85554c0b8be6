"""A run of `upgrade`: the hosts' moves, between two turns of the ordinary plan for the cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

from ...module_utils._cluster.steps import RunTestPods
from ...module_utils._core.codes import Code
from ...module_utils._core.findings import Failure, Finding, errors
from ...module_utils._rollout.nodes import NodeMove
from .._plan import fleet
from .._plan.membership import with_vm_hosts_marked
from .._plan.model import Observed, Plan
from .._plan.upgrade import known_faults
from .._plan.upgrade import plan as upgrade
from .._plan.upgrade.baseline import baseline
from . import plan_text, table
from .outcome import Outcome
from .rollout import Rollout
from .site import Site
from .state import HostState, Schedule, Stage
from .store import Store

if TYPE_CHECKING:
    from .cluster import Cluster


@dataclass
class Upgrade(Site):
    rollout: upgrade.UpgradePlan | None = None
    lacks_operator: bool = False

    @property
    def _rollout(self) -> upgrade.UpgradePlan:
        return cast(upgrade.UpgradePlan, self.rollout)  # a run that is refused comes no further

    def _decide(self, seen: Observed) -> Plan:
        planned = fleet.plan(baseline(seen))
        # Installing one is for site.
        return {**planned, "cluster": None} if self.lacks_operator else planned

    def findings_of(self, seen: Observed) -> list[Finding]:
        base = self._decide(seen)
        return base["findings"] if base["refused"] else upgrade.plan(with_vm_hosts_marked(seen), base, "")["findings"]

    def make_plan(self, cluster: Cluster | None, holder: str) -> list[Finding]:
        self.observed = replace(self.observed, known_faults=known_faults.of_fleet(self.observed))
        super().make_plan(cluster, holder)
        self.rollout = upgrade.plan(with_vm_hosts_marked(self.observed), self.planned, holder)
        if refusals := errors(self.rollout["findings"]):
            raise Failure(*refusals)
        if upgrade.lacks_operator(self.observed, self.planned):
            self.planned, self.lacks_operator = {**self.planned, "cluster": None}, True
        return upgrade.as_shown(self.planned, self.rollout)["findings"]

    def plan_lines(self) -> list[str]:
        return plan_text.plan_lines(upgrade.as_shown(self.planned, self._rollout))

    def has_changes(self) -> bool:
        return bool(self._rollout["moves"] or self._steps)

    def _test_pod(self, move: NodeMove | None) -> RunTestPods | None:
        settings = self.observed.settings
        if not move or not move["is_served"] or settings["gpu_operator_test"] == "never":
            return None
        return RunTestPods(move["namespace"], [move["node"]], {}, settings["gpu_operator_test_image"])

    def schedule(self, store: Store, schedule: Schedule) -> None:
        if self.check_mode:
            return
        rollout, hosts = self._rollout, self.planned["hosts"]
        for name, move in rollout["moves"].items():
            with store.changing_host(name) as host:
                host.transition, host.rollback = move["forward"], move["rollback"]
                host.test_pod = self._test_pod(host.transition["on_node"])
        schedule.batches, schedule.hook_hosts = rollout["batches"], rollout["hook_hosts"]
        self._schedule_cluster(schedule)
        if rollout["opens"]:
            schedule.stages["before_hosts"] = self._booked_to({name: host["node"] for name, host in hosts.items()})
        if any(not hosts[name]["node"] for name in rollout["moves"]):
            schedule.lock_host = self._lock_host(
                [name for name, host in hosts.items() if host["has_gpu"] and not host["node"]]
            )

    def plan_again(self, store: Store, cluster: Cluster | None) -> None:
        if cluster:
            self.read_cluster(cluster)
        super().plan_again(store, cluster)

    def run_stage(self, store: Store, stage: Stage, cluster: Cluster) -> None:
        if stage == "before_hosts":
            self.run_steps(cluster, self._rollout["hold_toolkit"])
        self._run_rounds(cluster)

    def _outcome(self, hosts: dict[str, HostState]) -> Outcome:
        ending, planned = self.ending(), self._rollout
        if self.check_mode:
            shown = table.Table(ending := replace(ending, plan=upgrade.as_shown(self.planned, planned)))
            return Outcome(table.COLUMNS, shown.rows(), shown.with_faults(ending.findings))
        rollout = Rollout(ending.observed, planned, {name: hosts[name] for name in planned["moves"]})
        results = rollout.results()
        if rollout.is_stopped:
            idle = (name for name, host in self.planned["hosts"].items() if host["has_gpu"] and not host["refusals"])
            results = {**dict.fromkeys(idle, ("left as it is", True)), **results}
        else:
            unsuccessful = table.Table(ending).unsuccessful()
            results = {name: result for name, result in results.items() if name not in unsuccessful}
            results |= (
                rollout.after_failed_operator(self.planned["hosts"], ending.waited)
                if self.failures or self.lacks_operator
                else {}
            )
        # Such as that of a version which differs, with the remedy to run this.
        standing = [
            finding
            for finding in ending.findings
            if not (rollout.is_stopped and finding["subject"] in planned["moves"])
        ]
        findings = [
            *rollout.findings(),
            *standing,
            *planned["findings"],
            *[upgrade.OPERATOR_ABSENT] * self.lacks_operator,
        ]
        rows = table.Table(ending, results)
        findings = rows.with_faults(self._unreported(findings))
        is_stuck = any(finding["code"] == Code.UPGRADE_STUCK for finding in findings)
        return Outcome(table.COLUMNS, rows.rows(), findings, is_stuck, rollout.summary())
