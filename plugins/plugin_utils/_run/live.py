"""Running a wait on whichever host the task names, and showing its progress as it comes."""

from __future__ import annotations

import json
import shlex
from typing import Any

from ansible.plugins.action import ActionBase

from ...module_utils._core.codes import Code
from ...module_utils._core.findings import Failure, error
from . import output

# Returns the new lines as soon as there are any, and after ten seconds at most. A result's line starts with a brace.
_FOLLOW = """cd {folder} && touch reader && turns=0 || exit
while [ $(($(wc -l < output))) -le {seen} ] && [ $turns -lt 100 ]; do
    kill -0 {pid} 2>/dev/null && ! grep -qs '^State:.Z' /proc/{pid}/status || {{ echo ended; break; }}
    sleep 0.1; turns=$((turns + 1))
done
tail -n +$(({seen} + 1)) output"""
_FROM_THE_PARENT = ("invocation", "warnings", "deprecations", "exception")  # in the form that Ansible wants
_END = "tail -n 20 {folder}/errors; rm -r {folder}"


def _shell(action: ActionBase, script: str, child: dict[str, Any], seen: int = 0) -> dict[str, Any]:
    command = script.format(folder=shlex.quote(child["folder"]), pid=int(child["pid"]), seen=seen)
    return dict(action._low_level_execute_command(command))


def _follow(action: ActionBase, child: dict[str, Any]) -> dict[str, Any] | None:
    seen = 0
    while True:
        done = _shell(action, _FOLLOW, child, seen)
        # The last piece is a line that is still being written, or nothing.
        lines = done["stdout"].replace("\r", "").split("\n")[:-1]
        for line in (line for line in lines if line != "ended"):
            seen += 1
            if line.startswith("{"):
                return dict(json.loads(line))
            if line.startswith('"'):
                output.say(json.loads(line))
        if done["rc"] != 0 or "ended" in lines:
            return None


def followed(action: ActionBase, result: dict[str, Any]) -> dict[str, Any]:
    """The final result of a module that may have gone on in the background."""
    if not (child := result.pop("detached", None)):
        return result
    try:
        outcome = _follow(action, child)
    finally:
        said = _shell(action, _END, child)["stdout"]
    cause = "The wait ended without a result."
    remedy = "Check that its host doesn't kill the processes of a closed session."
    outcome = (
        outcome or Failure(error(Code.MODULE_FAILED, "wait", cause=cause, remedy=remedy, evidence=[said])).result()
    )
    return result | {name: value for name, value in outcome.items() if name not in _FROM_THE_PARENT}


class LiveAction(ActionBase):
    MODULE: str
    _supports_async = True

    def run(self, tmp: str | None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        is_async = bool(self._task.async_val)
        arguments = {**self._task.args, "detach": not is_async and not self._task.no_log}
        result = followed(self, self._execute_module(self.MODULE, arguments, task_vars=task_vars, wrap_async=is_async))
        if not is_async:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result
