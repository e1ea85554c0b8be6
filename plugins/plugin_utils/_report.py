"""What a run prints: the plan at its start, and one table at its end."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..module_utils._cluster.summary import Node
from ..module_utils._diagnosis.finding import Finding, describe, error, merged, printable
from ..module_utils._host.snapshot import Host
from ..module_utils._rollout.nodes import TOOLKIT
from ..module_utils._runtime.model import Runtime
from ._plan.model import HostPlan, Member, Observed, Owners, Plan
from ._plan.operator.situation import names

_COLUMNS = ("HOST", "GPUS", "DRIVER", "TOOLKIT", "RUNTIME", "OFFERS", "RESULT")


def finding_lines(findings: Iterable[Finding]) -> list[str]:
    return [line for each in merged(findings) for line in describe(each)]


def step_lines(of_hosts: dict[str, list[str]], of_cluster: list[str] | None) -> list[str]:
    """Hosts with the same steps are shown together, so that a large fleet's plan is short."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for name, own in of_hosts.items():
        groups.setdefault(tuple(own), []).append(name)
    sections = [(names(hosts, 20), steps) for steps, hosts in groups.items()]
    if of_cluster is not None:
        sections.append(("cluster", tuple(of_cluster) or ("nothing to change",)))
    return [printable(line) for title, steps in sections for line in (f"{title}:", *(f"  - {step}" for step in steps))]


def _steps_of(host: HostPlan) -> list[str]:
    if host["refusals"]:
        return [f"refused: {', '.join(host['refusals'])}"]
    if host["steps"] or host["reboot_due"]:
        return host["steps"] or ["wait for a reboot"]
    return ["nothing to change" if host["has_gpu"] else "no GPU, so left alone"]


def plan_lines(plan: Plan) -> list[str]:
    of_hosts = {name: _steps_of(host) for name, host in plan["hosts"].items()}
    return [
        *step_lines(of_hosts, plan["cluster"]["steps"] if plan["cluster"] else None),
        *finding_lines(plan["findings"]),
    ]


@dataclass(frozen=True)
class Run:
    """A run at its end. `plan` was made after the hosts were changed, so its host steps are those left undone."""

    observed: Observed
    plan: Plan
    check_mode: bool = False
    nfd: dict[str, Any] = field(default_factory=dict)
    waited: dict[str, Any] = field(default_factory=dict)
    tested: dict[str, Any] = field(default_factory=dict)
    last_step: dict[str, Any] = field(default_factory=dict)  # of those in the cluster

    @property
    def findings(self) -> list[Finding]:
        of_tasks = (each for task in (self.nfd, self.waited, self.tested) for each in task.get("findings", []))
        return [*self.plan["findings"], *of_tasks, *_why_failed(self.last_step)]


def _why_failed(step: dict[str, Any]) -> list[Finding]:
    if not step.get("failed"):
        return []
    cause, remedy = "A step in the cluster failed.", "Mend what the evidence names, and run again."
    unexplained = error("module-failed", "cluster", cause=cause, remedy=remedy, evidence=[str(step.get("msg"))])
    return step.get("findings") or [unexplained]


def _runtime_cell(runtime: Runtime | None) -> str:
    if not runtime:
        return "-"
    names = ", ".join(dict.fromkeys((runtime["distribution"], runtime["engine"])))
    return f"{names} {runtime['version'] or ''}".strip() + (
        ", CDI" if runtime["loaded"] and runtime["loaded"]["cdi"] else ""
    )


def _host_cells(host: Host, owners: Owners) -> list[str]:
    models = {(gpu["model"] or gpu["architecture"]).removeprefix("NVIDIA ") for gpu in host["gpus"]}
    driver, to_come = host["driver"], "operator's" if owners.operator_has_driver else "-"
    return [
        f"{len(host['gpus'])} x {', '.join(sorted(models))}",
        f"{driver['version']} ({driver['origin']})" if driver["version"] else to_come,
        "operator's" if owners.toolkit == "operator" else host["toolkit"]["version"] or "-",
        _runtime_cell(host["runtime"]),
    ]


def _node_cells(node: Node, owners: Owners) -> list[str]:
    model = node["labels"].get("nvidia.com/gpu.product", "-").removeprefix("NVIDIA-")
    suppliers = (
        "operator's" if each else "node's" for each in (owners.operator_has_driver, owners.toolkit == "operator")
    )
    return [model, *suppliers, node["runtime"].replace("://", " ")]


class Table:
    def __init__(self, run: Run, results: dict[str, tuple[str, bool]] | None = None) -> None:
        """`results` stand in for the table's own."""
        self._run = run
        before = run.observed.cluster["nodes"] if run.observed.cluster else []
        self._nodes = {node["name"]: node for node in [*before, *run.waited.get("nodes", [])]}
        self._unlabelled = {node["name"] for node in run.nfd.get("nodes", []) if not node["ready"]}
        self._tests = {node["name"]: node["result"] for node in run.tested.get("nodes", [])}
        self._results = {name: self._result(name, host) for name, host in run.plan["hosts"].items()} | (results or {})

    def _node_result(self, node: str) -> tuple[str, bool]:
        cluster, stage = self._run.plan["cluster"], self._nodes.get(node, {"stage": "node"})["stage"]
        if cluster and not cluster["wait_for"] and node not in cluster["prove"]:
            return "proven earlier", True
        if self._run.check_mode:
            return "to be proven", True
        if node in self._tests:
            result = self._tests[node]
            return {"busy": "busy, not proven", "failed": "failed: test pod"}.get(result, result), result != "failed"
        if node in self._unlabelled:
            return "failed: labels", False
        if not self._run.waited:
            return "not reached", False
        if stage != "ready":
            return f"failed: {stage}", False
        if cluster and node in cluster["prove"]:
            return "not tested", False
        return (
            "offers GPUs, not tested"
            if self._run.observed.settings["gpu_operator_test"] == "never"
            else "proven earlier"
        ), True

    def _result(self, name: str, host: HostPlan) -> tuple[str, bool]:
        """What to say of a host, and whether that is a success."""
        if failure := self._run.observed.failures.get(name):
            return f"failed: {failure[0]['code']}", False
        if host["refusals"]:
            return f"refused: {', '.join(host['refusals'])}", False
        if not host["has_gpu"]:
            return "no GPU", True
        if host["steps"]:
            return ("would change", True) if self._run.check_mode else ("not reached", False)
        if host["reboot_due"]:
            return "reboot due", self._run.check_mode
        if "operator" in self._run.plan["skipped_parts"]:
            return "tagged parts done", True
        return self._node_result(host["node"]) if host["node"] else ("host ready, no cluster", True)

    def _row(self, member: Member) -> list[str]:
        planned = self._run.plan["hosts"][member.name]
        node = self._nodes.get(planned["node"] or "")
        offers = ", ".join(f"{count} {resource}" for resource, count in node["resources"].items()) if node else ""
        owners = Owners(**planned["owners"])
        if node and node["labels"].get(TOOLKIT) == "false":
            owners = replace(owners, toolkit="host")
        if member.snapshot and member.has_gpu:
            cells = _host_cells(member.snapshot, owners)
        else:
            cells = _node_cells(node, owners) if node else ["-"] * 4
        return [printable(cell) for cell in (member.name, *cells, offers or "-", self._results[member.name][0])]

    def lines(self) -> list[str]:
        return aligned(_COLUMNS, [self._row(each) for each in self._run.observed.members if each.name in self._results])

    def as_data(self) -> dict[str, dict[str, Any]]:
        def of_host(name: str, result: str, succeeded: bool) -> dict[str, Any]:
            node = self._run.plan["hosts"][name]["node"]
            resources = self._nodes[node]["resources"] if node in self._nodes else {}
            return {"result": result, "succeeded": succeeded, "node": node, "resources": resources}

        return {name: of_host(name, *each) for name, each in self._results.items()}

    def unsuccessful(self) -> list[str]:
        return [name for name, (_result, succeeded) in self._results.items() if not succeeded]


def _natural(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits.group().zfill(10), name)


def aligned(columns: Sequence[str], rows: list[list[str]]) -> list[str]:
    """A table, in the order of its first column."""
    every = [columns, *sorted(rows, key=lambda row: _natural(row[0]))]
    widths = [max(map(len, column)) for column in zip(*every)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in every]
