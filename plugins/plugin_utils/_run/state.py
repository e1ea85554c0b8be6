"""What a run knows of each host, and what its task files are to do next."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ...module_utils._core.codes import Code
from .._plan.model import CONTROLLER

if TYPE_CHECKING:
    from ...module_utils._cluster.steps import RunTestPods
    from ...module_utils._core.findings import Finding
    from ...module_utils._health.load_test import Ran
    from ...module_utils._host.probe.snapshot import Host
    from .._plan.model import HostPlan
    from .._plan.settings import Given
    from .._plan.upgrade.move import Transition

Stage = Literal["before_hosts", "after_hosts"]  # of the cluster's steps
Progress = Literal["waiting", "begun", "changing", "done", "rolled back"]


@dataclass
class HostState:
    name: str
    examined_at: float = 0  # first, by the controller's monotonic clock
    reads_journals: bool = False
    may_load_modules: bool = False  # the run is one that may change the host
    given: Given = field(default_factory=dict)
    setting_findings: list[Finding] = field(default_factory=list)
    snapshot: Host | None = None
    findings: list[Finding] = field(default_factory=list)  # of the probe
    is_controller: bool = False

    plan: HostPlan | None = None  # by which to verify it
    work: dict[str, dict[str, Any]] = field(default_factory=dict)  # the arguments of its tasks, by part
    transition: Transition | None = None  # of an upgrade, or of its rollback once that has begun
    rollback: Transition | None = None
    test_pod: RunTestPods | None = None

    progress: Progress = "waiting"
    fingerprint: str = ""  # once it is verified
    is_proven: bool = False
    load_tests: dict[str, Ran] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)
    failures: list[Finding] = field(default_factory=list)

    def _refusal(self, schedule: Schedule) -> str | None:
        if schedule.planned_at < self.examined_at:
            return (
                f"{Code.RUN_UNSUPPORTED.value}: no plan was made, since the role's condition is false for the play's"
                " first host, which makes it. Choose the role's hosts with the play's `hosts`."
            )
        refusals = self.plan["refusals"] if self.plan else []
        if refusals:
            return f"Refused, for the reasons above: {', '.join(refusals)}"
        is_drifted = self.name in schedule.drifted
        return (
            f"{Code.DRIFT_DETECTED.value}: the host or its cluster differs from the inventory." if is_drifted else None
        )

    def for_tasks(self, schedule: Schedule) -> dict[str, Any]:
        refusal = self._refusal(schedule)
        return {"work": self.work, "transition": self.transition, "progress": self.progress, "refusal": refusal}


@dataclass(frozen=True)
class Access:
    """How to reach the cluster. Until the kubeconfig is fetched, `kubeconfig` is where to find it."""

    delegate: str
    control_plane: str | None
    kubeconfig: str | None
    context: str | None
    is_lent: bool = False  # the file is on the controller, and the delegate is another host


@dataclass
class Schedule:
    """Small, since every host's tasks read it."""

    holder: str = ""  # the run's name in its locks
    awaits_table: bool = False  # which prints the findings, so no task does
    awaits_report: bool = False  # of a run that has no table
    drifted: list[str] = field(default_factory=list)  # the hosts that fail the drift gate
    planned_at: float = 0
    access: Access | None = None
    has_lease: bool = False
    has_lost_lock: bool = False
    lock_host: str | None = None  # stands for the hosts that are in no cluster
    batches: list[list[str]] = field(default_factory=list)
    stages: dict[Stage, list[str]] = field(default_factory=dict)  # those with steps, and the hosts that they are for
    stages_run: dict[Stage, bool] = field(default_factory=dict)  # whether each changed something
    hook_hosts: list[str] = field(default_factory=list)
    examine_again: list[str] = field(default_factory=list)  # hosts that the cluster's steps have changed
    hosts_done: int = 0
    is_stopped: bool = False

    def for_tasks(self) -> dict[str, Any]:
        # The plays of `site` must find no hosts in what an earlier run of the playbook has left here.
        access, pending = self.access, self.batches if self.awaits_table else []
        in_cluster = self.stages.get("after_hosts", []) if self.awaits_table else []
        return {
            "has_cluster": bool(access),
            "awaits_report": self.awaits_report,
            "delegate": access.delegate if access else CONTROLLER,
            "kubeconfig_host": (access.control_plane if access else None) or CONTROLLER,
            "has_work": bool(self.batches or self.stages),
            "lock_host": self.lock_host,
            "batches": self.batches,
            "pending_batches": pending,
            "pending_hosts": list(dict.fromkeys([*(name for batch in pending for name in batch), *in_cluster])),
            "before_hosts": self.stages.get("before_hosts", []),
            "after_hosts": self.stages.get("after_hosts", []),
            "hook_hosts": self.hook_hosts,
            "examine_again": self.examine_again,
            "is_stopped": self.is_stopped,
        }
