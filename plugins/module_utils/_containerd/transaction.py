"""Putting a validated config in place: write, restart, ask the daemon, and undo if it disagrees."""

from __future__ import annotations

import time
from dataclasses import dataclass

from .._diagnosis.finding import Failure, error
from .._files import outlive_the_connection
from .._host import containerd, services
from .._host.system import System, run
from . import cri, files
from .dump import Runtimes, Settings, parse, runtimes


@dataclass(frozen=True)
class Daemon:
    executable: str
    config: str
    service: str
    timeout: int

    def dump(self) -> str:
        dumped = containerd.dump_config(System(), self.executable, self.config)
        if dumped.status != 0:
            raise files.unusable(self.config, f"{self.executable} can't load it.", dumped.stderr[-1000:])
        return dumped.stdout

    def loaded(self, settings: Settings) -> Runtimes | None:
        unit = services.units(System(), [self.service]).get(self.service)
        if unit is None:
            remedy = "Name containerd's systemd unit as `service`, or leave that empty to only edit the file."
            raise Failure(error("service-not-found", self.service, cause="systemd has no such unit.", remedy=remedy))
        return cri.loaded_runtimes(containerd.socket(System(), unit, settings))

    def restart(self) -> str | None:
        """Restart, and wait until CRI serves what the files say. Returns what went wrong, if anything did."""
        settings = parse(self.dump())
        wanted = runtimes(settings)
        # After a few failed starts in a row, systemd refuses even a good one.
        run("systemctl", "reset-failed", "--", self.service)
        deadline = time.monotonic() + self.timeout
        restarted = run("systemctl", "restart", "--", self.service, timeout=self.timeout)
        if restarted.status != 0:
            return f"{self.service} didn't start."
        while (loaded := self.loaded(settings)) is None and time.monotonic() < deadline:
            time.sleep(0.2)
        if loaded is None:
            return f"{self.service} started, but its CRI service didn't come up in {self.timeout} seconds."
        return None if loaded == wanted else f"{self.service} started without the settings of {self.config}."

    def log_since(self, moment: float) -> list[str]:
        journal = run("journalctl", f"--unit={self.service}", f"--since=@{moment:.6f}", "--output=cat", "--no-pager")
        # Routine lines would bury the error, and one of them lists every setting, registry passwords included.
        return [line for line in journal.stdout.splitlines() if "level=info" not in line and "level=debug" not in line][
            -12:
        ]


def commit(daemon: Daemon, path: str, before: str | None, after: str | None) -> str | None:
    """Change `path` from `before` to `after`, and have the daemon run on it. Returns the backup's path."""
    if files.read(path) != before:
        cause = "Something else changed the file while its edit was being checked."
        raise Failure(error("containerd-config-overwritten", path, cause=cause, remedy="Run again."))
    outlive_the_connection()

    edits = before != after
    backup = files.back_up(path) if edits and before is not None and daemon.service else None
    if edits:
        files.replace(path, after)
    started = time.time()
    try:
        problem = daemon.restart() if daemon.service else None
    except Failure as failure:
        problem = failure.findings[0]["cause"]
    if problem is None:
        return backup

    log = daemon.log_since(started)
    outcome = "The file wasn't changed."
    if edits:
        files.replace(path, before)
        again = daemon.restart()
        outcome = f"The old file is back, but {again}" if again else "The old file is back, and containerd runs on it."
    remedy = f"Correct what the log names; `journalctl -u {daemon.service}` has the rest."
    raise Failure(error("containerd-restart-failed", path, cause=f"{problem} {outcome}", remedy=remedy, evidence=log))
