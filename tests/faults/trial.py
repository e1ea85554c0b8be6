"""One run of site with a fault in it, and what must hold afterwards."""

import json
import random
import re
import time
from dataclasses import dataclass

from faults import kinds
from lab import states
from lab.client import sh, start_playbook
from lab.distributions import layout
from lab.shell import wait_until

RECORD = "/var/lib/gpuready/packages.json"
_LONGEST_FAULT_SECONDS = 10
# A container that stands for the node's workloads.
_START_WORKLOAD = """
mkdir /run/workload; tar -xf /opt/lab/busybox.tar -C /run/workload
ctr --address={socket} run --detach --rootfs /run/workload workload /bin/sleep 1000000
"""


@dataclass(frozen=True)
class Undisturbed:
    seconds: float
    changes: dict  # what site makes of each thing that it changes on such a host
    backups: set  # the checksums of files between two steps, such as the toolkit's config as its package writes it


class Trial:
    def __init__(self, host, control_plane=None, seed=None, at_task=None):
        self.host, self.control_plane, self.random = host, control_plane, random.Random(seed)
        self.running, self._at_task = None, at_task
        self._before = states.of_host(host.name)
        self._socket = layout(host).socket
        sh(host.name, _START_WORKLOAD.format(socket=self._socket))

    def _start(self, **variables):
        limit = () if self.control_plane else (f"--limit={self.host.name}",)
        return start_playbook("site", *limit, env=kinds.own_sockets(self.host), **variables)

    def _changes(self):
        found = states.differences(self._before, states.of_host(self.host.name))
        if RECORD in found:
            # The reference is another machine, and the record names its own.
            stored = sh(self.host.name, f'sed "s/$(cat /etc/machine-id)/(this machine)/g" {RECORD}')
            found[RECORD] = (None, json.loads(stored))
        # A backup's name has the time in it.
        return {
            key: "(gone)" if after is None else after for key, (_, after) in found.items() if "/backups/" not in key
        }

    def undisturbed(self):
        began = time.monotonic()
        self._start().result().succeeded()
        seconds, state = time.monotonic() - began, states.of_host(self.host.name)
        return Undisturbed(seconds, self._changes(), {state[key] for key in state if "/backups/" in key})

    def _await_modules(self):
        """One that has begun a change finishes it, even with nobody left to tell."""
        are_running = "ps -eo args | grep -c '^/usr/bin/python3$' || true"
        wait_until(lambda: sh(self.host.name, are_running) == "0\n", "the module to end")

    def _dead_runtime(self):
        ctr = f"ctr --address={self._socket} --connect-timeout=2s"
        said = sh(self.host.name, f"{ctr} tasks ls 2>&1 || true; {ctr} plugins ls 2>&1 || true")
        rows = [line.split() for line in said.splitlines()]
        has_workload = any(row[:1] == ["workload"] and row[-1] == "RUNNING" for row in rows)
        has_cri = any(row[:2] == ["io.containerd.grpc.v1", "cri"] and row[-1] == "ok" for row in rows)
        return [] if has_workload and has_cri else [f"dead runtime: {said[:300]}"]

    def _half_written(self, reference):
        """Each file is as it was, or as a whole step leaves it. Only the two that list packages grow in steps."""
        changes = self._changes()
        files = {key: each for key, each in changes.items() if key[0] == "/" and key not in (RECORD, "/dnf's holds")}
        return [
            f"half written: {key}"
            for key, checksum in files.items()
            if checksum not in (reference.changes.get(key), *reference.backups)
        ]

    def _interrupted(self, fault, reference):
        """Returns how the run ended."""
        self.running = self._start(gpuready_package_lock_timeout=3)
        if self._at_task:
            self.running.until_task(self._at_task)
        else:
            time.sleep(self.random.uniform(0.1, 0.85) * reference.seconds)
        if self.running.has_ended():
            self.running.result().succeeded()
            return "missed"
        with fault(self):
            if fault is kinds.controller_killed:
                return "killed"
            end = time.monotonic() + self.random.uniform(2, _LONGEST_FAULT_SECONDS)
            wait_until(lambda: time.monotonic() > end or self.running.has_ended(), "the fault to end")
        ran = self.running.result()
        if ran.status == 0:
            assert self._changes() == reference.changes, f"a false success: {ran!r}"
            return "rode it out"
        named = [cause for cause in kinds.CAUSES[fault] if cause in ran.output]
        assert named, f"its cause isn't named: {ran!r}"
        assert not re.search("Traceback|MODULE FAILURE", ran.output), f"a module crashed: {ran!r}"
        return f"failed: {named[0]}"

    def run(self, fault, reference):
        """Returns how the first run ended. Raises AssertionError if a promise is broken."""
        ended = self._interrupted(fault, reference)
        self._await_modules()
        damage = [*self._dead_runtime(), *self._half_written(reference)]
        assert not damage, damage

        second = self._start().result().succeeded()
        converged = ("proven", "proven earlier") if self.control_plane else ("host ready, no cluster",)
        assert second.results[self.host.name] in converged, second
        apart = states.differences(reference.changes, self._changes())
        assert not apart, f"it ends unlike an undisturbed run: {apart}"
        assert not self._dead_runtime()
        return ended
