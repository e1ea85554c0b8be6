"""How far each host of a rollout has come, and what to say of it."""

from __future__ import annotations

from ...module_utils._cluster.stages import UPGRADE_STATE
from ...module_utils._core.findings import Finding, errors, names
from ...module_utils._kube.steps import Result
from .._data import at
from .._plan.model import HostPlan, Observed
from .._plan.upgrade.plan import UpgradePlan
from .state import HostState


def _has_failed(host: HostState) -> bool:
    return bool(host.failures) or host.progress not in ("waiting", "done")


class Rollout:
    def __init__(self, observed: Observed, plan: UpgradePlan, hosts: dict[str, HostState]) -> None:
        self._observed, self._plan, self._hosts = observed, plan, hosts
        self.is_stopped = any(host.progress != "done" for host in hosts.values())

    def _is_in_service(self, name: str) -> bool:
        """As the host and its Node say, and not as the tasks were meant to leave them."""
        host = next(member.snapshot for member in self._observed.members if member.name == name)
        node = at(self._plan["moves"][name], "forward.on_node.node")
        nodes = at(self._observed.cluster, "nodes", default=[])
        is_released = not node or any(listed["name"] == node and not listed["upgrade"] for listed in nodes)
        return bool(host and not host["upgrade"] and is_released)

    def _result(self, name: str, host: HostState) -> tuple[str, bool]:
        transition = self._plan["moves"][name]["forward"]
        if host.progress == "done":
            done = "rolled back" if transition["is_rollback"] else "upgraded"
            return done if host.is_proven or not transition["on_node"] else f"{done}, not tested", True
        if not _has_failed(host):
            return "untouched" if self._is_in_service(name) else "not reached, out of service", False
        fate = (
            "rolled back"
            if host.progress == "rolled back"
            else "unchanged"
            if self._is_in_service(name)
            else "out of service"
        )
        return f"failed: {host.failures[0]['code'] if host.failures else 'interrupted'}, {fate}", False

    def results(self) -> dict[str, tuple[str, bool]]:
        return {name: self._result(name, host) for name, host in self._hosts.items()}

    def after_failed_operator(self, hosts: dict[str, HostPlan], waited: Result) -> dict[str, tuple[str, bool]]:
        """The operator's turn has failed, before its wait or in it. A node that was done by then stays a success."""
        moved = self.results()
        if not waited:
            return moved
        faulty = {
            name
            for finding in errors(waited.get("findings", []))
            for name in finding.get("subjects", [finding["subject"]])
        }
        ready = {node["name"]: node for node in waited.get("nodes", []) if node["stage"] == "ready"}
        if not waited.get("failed") or faulty - {node["name"] for node in waited.get("nodes", [])}:
            return {}  # the fault isn't one node's, so that another is ready tells nothing
        results = {}
        for name, host in hosts.items():
            node = ready.get(host["node"]) if not host["refusals"] else None
            if node and node["labels"].get(UPGRADE_STATE) == "upgrade-required":
                results[name] = ("untouched", False)
            elif node and node["name"] not in faulty:
                results[name] = moved.get(name, ("upgraded, not tested", True))
        return results

    def findings(self) -> list[Finding]:
        return [finding for host in self._hosts.values() for finding in host.failures]

    def summary(self) -> list[str]:
        groups: dict[str, list[str]] = {"Done": [], "Failed": [], "Untouched": []}
        for name, host in self._hosts.items():
            groups["Done" if host.progress == "done" else "Failed" if _has_failed(host) else "Untouched"].append(name)
        lines = [f"{title}: {names(hosts, 20) or 'none'}." for title, hosts in groups.items()]
        return [f"The rollout has stopped. {' '.join(lines)}"] if self.is_stopped else []
