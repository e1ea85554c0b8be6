"""A copy of a cluster's objects that keeps itself current: one list of each kind, then a watch."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from typing import TYPE_CHECKING

from .._kube import objects
from .._kube.failures import ApiFailure
from .._kube.objects import Object
from .._kube.outages import STARTING_SECONDS
from .slim import is_kept, slim
from .snapshot import Cluster, Source, kind_of, list_kind

if TYPE_CHECKING:
    from .._kube.api import Api

_LEAST_PAUSE, _MOST_PAUSE = 0.5, 10
_LOOP_DELETIONS, _LOOP_SECONDS, _LOOP_IS_OVER_SECONDS = 3, 30, 10


class Mirror:
    """The objects of each source. Safe to use from several threads."""

    def __init__(self) -> None:
        self.changed = threading.Event()
        self._lock = threading.Lock()
        self._objects: dict[str, dict[tuple[str, str], Object]] = defaultdict(dict)
        self._deletions: dict[str, list[float]] = defaultdict(list)

    def _note_if_gone(self, kind: str, old: Object | None, new: Object | None, now: float) -> None:
        if kind == "daemonsets" and old and (not new or new["metadata"]["uid"] != old["metadata"]["uid"]):
            self._deletions[objects.name(old)].append(now)

    def replace(self, kind: str, items: list[Object], now: float) -> None:
        with self._lock:
            old, self._objects[kind] = self._objects[kind], {objects.key(item): item for item in items}
            for name, item in old.items():
                self._note_if_gone(kind, item, self._objects[kind].get(name), now)
        self.changed.set()

    def apply(self, kind: str, verb: str, item: Object, now: float) -> None:
        with self._lock:
            old, new = self._objects[kind].get(objects.key(item)), None if verb == "DELETED" else item
            self._note_if_gone(kind, old, new, now)
            if new:
                self._objects[kind][objects.key(new)] = new
            elif old:
                del self._objects[kind][objects.key(old)]
        # A Node's heartbeat changes none of the fields that are kept.
        if old != new:
            self.changed.set()

    def cluster(self, namespace: str | None, now: float) -> Cluster:
        cluster = Cluster(namespace)
        with self._lock:
            by_kind: dict[str, dict[tuple[str, str], Object]] = defaultdict(dict)
            for key, named in self._objects.items():
                by_kind[kind_of(key)] |= named
            for kind, named in by_kind.items():
                setattr(cluster, kind, [named[name] for name in sorted(named)])
            for name, moments in self._deletions.items():
                recent = [moment for moment in moments if now - moment < _LOOP_SECONDS]
                if len(recent) >= _LOOP_DELETIONS and now - recent[-1] < _LOOP_IS_OVER_SECONDS:
                    cluster.recreated[name] = len(recent)
        return cluster


class Watcher:
    def __init__(self, api: Api) -> None:
        self.mirror = Mirror()
        self._api = api
        self._followed: set[str] = set()
        self._unread: dict[str, str] = {}
        self._outages: dict[str, ApiFailure] = {}
        self._stopped = threading.Event()
        self._doubts_refusals_until = 0.0

    def _list(self, kind: str, source: Source) -> str | None:
        items, version = list_kind(self._api, kind_of(kind), source)
        self.mirror.replace(kind, items, time.monotonic())
        return version

    def _watch(self, kind: str, source: Source, version: str) -> str:
        """Until the server ends it. Returns the version to go on from."""
        selectors = {"label_selector": source.label_selector, "field_selector": source.field_selector}
        for verb, item in self._api.watch(source.path, version, **selectors):
            version = item["metadata"].get("resourceVersion", version)
            if verb != "BOOKMARK":
                change = verb if is_kept(kind_of(kind), item) else "DELETED"
                self.mirror.apply(kind, change, slim(kind_of(kind), item), time.monotonic())
        return version

    def _keep_up(self, kind: str, source: Source, version: str | None) -> None:
        """No version means a list: after a broken watch, or again and again for a kind whose CRD isn't there yet."""
        while not self._stopped.is_set():
            began, is_listing, pause = time.monotonic(), version is None, _LEAST_PAUSE
            try:
                version = self._watch(kind, source, version) if version else self._list(kind, source)
                self._outages.pop(kind, None)
                pause = 0 if is_listing and version else pause
            except ApiFailure as failure:
                version, pause = None, min(max(pause, failure.retry_after), _MOST_PAUSE)
                # An expired or refused watch is no outage, as long as lists are answered.
                if is_listing or failure.status == 0 or failure.retry_after:
                    self._outages[kind] = failure
                    self.mirror.changed.set()
            self._stopped.wait(pause - (time.monotonic() - began))

    def follow(self, sources: dict[str, Source]) -> bool:
        """Lists the sources that are new to it, and watches them from then on. Returns whether there were any."""
        new = {kind: source for kind, source in sources.items() if kind not in self._followed}
        for kind, source in new.items():
            try:
                version = self._list(kind, source)
                threading.Thread(target=self._keep_up, args=(kind, source, version), daemon=True).start()
            except ApiFailure as failure:
                if failure.status in (401, 403) and time.monotonic() < self._doubts_refusals_until:
                    failure.may_pass = True
                elif failure.may_pass:
                    self._doubts_refusals_until = time.monotonic() + STARTING_SECONDS
                if failure.may_pass or not failure.is_forbidden:
                    raise
                self._unread[kind_of(kind)] = failure.detail
            self._followed.add(kind)
        return bool(new)

    def cluster(self, namespace: str | None) -> Cluster:
        """Raises while the copy may be out of date. Any refusal may pass by now: a restarting server forbids all."""
        for failure in list(self._outages.values()):
            failure.may_pass = True
            raise failure
        cluster = self.mirror.cluster(namespace, time.monotonic())
        cluster.unread = dict(self._unread)
        return cluster

    def stop(self) -> None:
        self._stopped.set()
