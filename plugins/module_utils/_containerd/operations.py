"""What the controller's half of containerd_runtime asks of the host."""

from __future__ import annotations

import base64
import os
import shutil
from typing import Any

from .._diagnosis.finding import Failure, error
from .._host import containerd
from .._host.system import System
from . import dump, files
from .transaction import Daemon, commit


def _decoded(text: str | None) -> str | None:
    return None if text is None else base64.b64decode(text).decode()


def _inspect(daemon: Daemon, runtime_path: str | None) -> dict[str, Any]:
    content = files.read(daemon.config)
    version = containerd.version(daemon.executable)
    if not version:
        cause = "It isn't there, or it isn't containerd."
        remedy = "Name the containerd that reads this config as `executable`."
        raise Failure(error("containerd-not-found", daemon.executable, cause=cause, remedy=remedy))
    if daemon.service and runtime_path and not System().which(runtime_path):
        cause = "The handler's program doesn't exist, so every pod that used it would fail."
        remedy = "Install the NVIDIA Container Toolkit first, or correct `runtime_path`."
        raise Failure(error("stale-runtime-binary", runtime_path, cause=cause, remedy=remedy))
    dumped = daemon.dump()
    loaded = daemon.loaded(dump.parse(dumped)) if daemon.service else None
    return {"path": daemon.config, "content": content, "version": version, "dump": dumped, "loaded": loaded}


def perform(options: dict[str, Any]) -> dict[str, Any]:
    executable = shutil.which(options["executable"]) or System().which(options["executable"]) or options["executable"]
    daemon = Daemon(executable, os.path.abspath(options["path"]), options["service"], options["timeout"])
    try:
        if options["operation"] == "inspect":
            return _inspect(daemon, options["runtime_path"])
        if options["operation"] == "read":
            return {"files": files.read_matching(options["patterns"])}
        if options["operation"] == "try":
            tried = files.dump_candidate(executable, [_decoded(each) or "" for each in options["contents"]])
            return {"dump": tried.stdout, "error": None if tried.status == 0 else tried.stderr or "no answer"}
        return {"backup": commit(daemon, options["file"], _decoded(options["before"]), _decoded(options["after"]))}
    except OSError as problem:
        remedy = "Run as root, and check that the file system is writable and has room."
        subject = problem.filename or daemon.config
        raise Failure(error("file-inaccessible", subject, cause=f"{problem.strerror}.", remedy=remedy)) from None
