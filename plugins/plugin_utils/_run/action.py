"""What the collection's action plugins share: checked arguments, quiet module calls, and one error boundary."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._core.codes import Code
from ...module_utils._core.files import disk_full
from ...module_utils._core.findings import Failure, Finding, error, errors
from .._data import plain
from . import output
from .store import Store

Variables = dict[str, Any]


class Action(ActionBase):
    ARGUMENTS: ClassVar[dict[str, dict[str, Any]]] = {}

    @cached_property
    def store(self) -> Store:
        return Store.of_playbook()

    def act(self, arguments: dict[str, Any], variables: Variables) -> Mapping[str, Any]:
        raise NotImplementedError

    def failed(self, findings: list[Finding], variables: Variables) -> dict[str, Any]:
        """Ansible prints a failed result up to three times, so it has only the codes."""
        shown = output.show(output.finding_lines(findings))
        return {**shown, "failed": True, "msg": f"{output.codes(errors(findings))}: see above."}

    def _arguments(self) -> dict[str, Any]:
        return dict(plain(self.validate_argument_spec(self.ARGUMENTS)[1]))

    def run(self, tmp: str | None = None, task_vars: Variables | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            return {"changed": False, **self.act(self._arguments(), task_vars or {})}
        except Failure as failure:
            return self.failed(plain(failure.findings), task_vars or {})
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    def _remove_tmp_path(self, tmp_path: str | None, force: bool = False) -> None:
        """Ansible tries again after `run`, where a lost connection would turn our result into its own."""
        with contextlib.suppress(AnsibleConnectionFailure):
            super()._remove_tmp_path(tmp_path, force)
        self._connection._shell.tmpdir = None

    def run_quietly(self, module: str, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        """Run a module whose arguments or answer may hold secrets, which -vvv and the host's syslog would show."""
        context = self._connection._play_context
        settings = (self._task.no_log, context.no_log)
        self._task.no_log = context.no_log = True
        try:
            return dict(self._execute_module(module, arguments, task_vars=variables))
        finally:
            self._task.no_log, context.no_log = settings

    def call_quietly(self, module: str, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        return checked(module, self.run_quietly(module, arguments, variables))


def checked(module: str, result: dict[str, Any]) -> dict[str, Any]:
    if not result.get("failed"):
        return result
    said = [str(result.get(name) or "")[-2000:] for name in ("module_stdout", "module_stderr")]
    if "no space left on device" in " ".join([*said, str(result.get("msg"))]).lower():
        raise Failure(*result.get("findings") or [disk_full("host", *said)])
    remedy = "Check that the task runs as root, on Python 3.9 or later."
    unexplained = error(Code.MODULE_FAILED, module, cause=str(result.get("msg")), remedy=remedy, evidence=said[1:])
    raise Failure(*result.get("findings") or [unexplained])


def unexpected(problem: Exception, what: str) -> Failure:
    """As a finding, so that the table and the report still come."""
    Display().vvv("".join(traceback.format_tb(problem.__traceback__)))
    cause, remedy = f"{what} failed unexpectedly.", "Run again with -vvv, and report it."
    return Failure(error(Code.MODULE_FAILED, "cluster", cause=cause, remedy=remedy, evidence=[repr(problem)]))


class ControllerAction(Action):
    """One that works for a host that can't be reached."""

    _requires_connection = False


class HostAction(Action):
    """One whose failure is its host's. Where a table is to come, that prints the findings."""

    def failed(self, findings: list[Finding], variables: Variables) -> dict[str, Any]:
        name = plain(variables["inventory_hostname"])
        findings = [{**finding, "subject": name, "subjects": [name]} for finding in findings]
        if not self.store.schedule().awaits_table or self._task.failed_when:
            return super().failed(findings, variables)
        with self.store.changing_host(name) as host:
            host.failures += findings
        return {"failed": True, "is_recorded": True, "msg": f"{output.codes(findings)}: see the table below."}

    def run(self, tmp: str | None = None, task_vars: Variables | None = None) -> dict[str, Any]:
        try:
            return super().run(tmp, task_vars)
        except AnsibleConnectionFailure as problem:
            if not self.store.schedule().awaits_table:
                raise
            # As a failure, which a rescue sees. Ansible would end the run if it lost a whole batch.
            cause, remedy = "The connection to the host was lost.", "Bring it back, and run again."
            lost = error(Code.HOST_UNREACHABLE, "host", cause=cause, remedy=remedy, evidence=[problem.message])
            return self.failed([lost], task_vars or {})
