"""The Kubernetes API as plain JSON. This is the only file that imports kubernetes.core or the client."""

from __future__ import annotations

import contextlib
import copy
import gc
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from ansible_collections.kubernetes.core.plugins.module_utils.args_common import AUTH_ARG_SPEC
from ansible_collections.kubernetes.core.plugins.module_utils.k8s.client import get_api_client
from ansible_collections.kubernetes.core.plugins.module_utils.k8s.core import AnsibleK8SModule, has_at_least

from .._core.codes import Code
from .._core.findings import Failure, error
from . import connection, detached
from .failures import ApiFailure
from .objects import Object, field
from .outages import outlasting
from .progress import Progress
from .steps import Context

CONNECT_SECONDS = 15
_OLDEST_CLIENT = "28.1.0"  # the first that reads a kubeconfig's tls-server-name
_PAGE = 500
_OBJECTS_PER_COLLECTION = 100_000
_WATCH_SECONDS = 50  # within the time that a read may take
# The client keeps a refused `exec` only as websocket-client's text: the status line, the headers and the body.
_REFUSED_WEBSOCKET = re.compile(
    r"Handshake status (?P<reason>(?P<status>\d+).*?) -\+-\+- .*? -\+-\+- (?P<body>.*)", re.S
)


def _explained(problem: Exception, subject: str) -> ApiFailure:
    """The client's own text has a traceback and every header in it."""
    status = getattr(problem, "status", None) or 0
    pause = str((getattr(problem, "headers", None) or {}).get("Retry-After", ""))
    retry_after = int(pause) if pause.isdecimal() else int(status == 429)
    reason, body = str(getattr(problem, "reason", None) or problem), getattr(problem, "body", None)
    if refused := _REFUSED_WEBSOCKET.match(reason):
        status, reason, body = int(refused["status"]), refused["reason"], refused["body"]
    try:
        answer = json.loads(body or "")
        # A refused eviction names its budget only there.
        causes = [cause["message"] for cause in field(answer, "details", "causes", default=[]) if status == 429]
        return ApiFailure(status, subject, " ".join([answer["message"], *causes]), retry_after)
    except (ValueError, LookupError, TypeError):
        if (pool := getattr(problem, "pool", None)) is not None:
            subject = f"{pool.scheme}://{pool.host}:{pool.port}"
        # urllib3 has retried by itself, and keeps the status only in its words.
        status = status or (429 if "too many 429" in reason else 0)
        return ApiFailure(status, subject, reason.rpartition(">: ")[2], retry_after)


@contextlib.contextmanager
def _explaining(subject: str) -> Iterator[None]:
    try:
        yield
    except Failure:
        raise
    except Exception as problem:
        raise _explained(problem, subject) from None


class _OutOfTime(BaseException):
    """Not an Exception, which the client would catch and retry."""


@contextlib.contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    def interrupt(*_: object) -> NoReturn:
        raise _OutOfTime

    previous = signal.signal(signal.SIGALRM, interrupt)
    remaining = signal.alarm(seconds)  # of a task's own timeout
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
        signal.alarm(remaining)


def _connect(kubeconfig: str | Object | None, context: str | None, module: Any) -> Any:
    if not has_at_least("kubernetes", _OLDEST_CLIENT):
        cause = f"{sys.executable} lacks Python's kubernetes client, {_OLDEST_CLIENT} or later."
        remedy = f"Run there: {sys.executable} -m pip install --upgrade kubernetes"
        raise Failure(error(Code.REQUIREMENT_MISSING, os.uname().nodename, cause=cause, remedy=remedy))
    subject = kubeconfig if isinstance(kubeconfig, str) else "kubeconfig"
    connection.drop_overrides()
    # Parsing a page makes objects by the hundred thousand, which at Python's default the collector scans again and again.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    with connection.logged_errors() as complaints:
        try:
            return _client(kubeconfig, context, module, subject)
        finally:
            if complaints:
                cause, remedy = "The kubeconfig's exec command gave no credentials.", "Install it, or log in with it."
                said = [record.getMessage() for record in complaints]
                raise Failure(error(Code.KUBECONFIG_UNREADABLE, subject, cause=cause, remedy=remedy, evidence=said))


def _client(kubeconfig: str | Object | None, context: str | None, module: Any, subject: str) -> Any:
    try:
        options = {"kubeconfig": kubeconfig, "context": context, **connection.options(kubeconfig, context)}
        # The client asks the server what it has as it starts, with no time limit of its own.
        with _time_limit(CONNECT_SECONDS):
            return get_api_client(module, **options).client
    except _OutOfTime:
        raise ApiFailure(0, subject, f"No answer in {CONNECT_SECONDS} seconds.") from None
    except Exception as problem:
        if "socks" in str(problem) and (isinstance(problem, ImportError) or "unsupported scheme" in str(problem)):
            cause = f"The kubeconfig names a SOCKS proxy, which the kubernetes client of {sys.executable} can't use."
            remedy = f"Run there: {sys.executable} -m pip install --upgrade kubernetes PySocks"
            raise Failure(error(Code.REQUIREMENT_MISSING, os.uname().nodename, cause=cause, remedy=remedy)) from None
        if hasattr(problem, "status") or type(problem).__module__.startswith("urllib3"):
            raise _explained(problem, subject) from None
        # A YAML error quotes the line, which may be a key.
        detail = "It isn't valid YAML." if type(problem).__module__.startswith("yaml") else str(problem)
        cause, remedy = (
            "The kubeconfig can't be used.",
            f"Check that it exists on {os.uname().nodename} and works with kubectl.",
        )
        raise Failure(
            error(Code.KUBECONFIG_UNREADABLE, subject, cause=cause, remedy=remedy, evidence=[detail])
        ) from None


class Api:
    def __init__(self, kubeconfig: str | Object | None, context: str | None = None, module: Any = None) -> None:
        """A module may have other options that say how to connect."""
        self._source = (kubeconfig, context, module)
        self._client: Any = None
        self.patience: float = 0  # for how long a request is repeated while the server is away

    def _open(self, method: str, path: str, **options: Any) -> Any:
        self._client = self._client or _connect(*self._source)
        return self._client.request(method, path, serialize=False, _request_timeout=(CONNECT_SECONDS, 60), **options)

    def _request_once(self, method: str, path: str, **options: Any) -> bytes:
        with _explaining(f"{method} {path}"):
            return bytes(self._open(method, path, **options).data)

    def _request(self, method: str, path: str, **options: Any) -> bytes:
        return outlasting(lambda: self._request_once(method, path, **options), self.patience)

    def get_once(self, path: str, **options: Any) -> Object:
        with _explaining(f"GET {path}"):
            answer: Object = json.loads(self._request_once("GET", path, **options))
        return answer

    def get(self, path: str, **options: Any) -> Object:
        return outlasting(lambda: self.get_once(path, **options), self.patience)

    def find(self, path: str) -> Object | None:
        try:
            return self.get(path)
        except ApiFailure as failure:
            if failure.status != 404:
                raise
            return None

    def pages(self, path: str, **selectors: str) -> Iterator[Object]:
        """A kind whose CRD isn't installed has none."""
        position = None
        while True:
            try:
                page = self.get(path, limit=_PAGE, _continue=position, **selectors)
            except ApiFailure as failure:
                if failure.status == 404:
                    return
                raise
            yield page
            if not (position := page["metadata"].get("continue")):
                return

    def items(self, path: str, **selectors: str) -> Iterator[Object]:
        """For a list that may be too large to hold whole."""
        return (item for page in self.pages(path, **selectors) for item in page["items"] or [])

    def list(self, path: str, **selectors: str) -> list[Object]:
        return [*self.items(path, **selectors)]

    def watch(self, path: str, version: str, **selectors: str) -> Iterator[tuple[str, Object]]:
        query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", _WATCH_SECONDS),
        ]
        with _explaining(f"WATCH {path}"):
            reply, unfinished = self._open("GET", path, query_params=query, **selectors), b""
            for chunk in reply.stream(None):
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                for event in map(json.loads, filter(bytes.strip, lines)):
                    if event.get("type", "ERROR") == "ERROR":
                        status = event.get("object", {})
                        raise ApiFailure(status.get("code", 410), path, status.get("message", ""))
                    yield event["type"], event["object"]
            if unfinished.strip():
                raise ApiFailure(410, path, "The watch ended in the middle of an event.")

    def log(self, pod: Object, container: str, lines: int, *, previous: bool = False, size: int = 2**16) -> str:
        path = "/api/v1/namespaces/{namespace}/pods/{name}/log".format_map(pod["metadata"])
        query = [
            ("container", container),
            ("tailLines", lines),
            ("limitBytes", size),
            ("previous", str(previous).lower()),
        ]
        # An error here is most often the kubelet's, and no reason to wait.
        return self._request_once("GET", path, query_params=query).decode("utf-8", "replace")

    def execute(self, namespace: str, pod: str, container: str, command: Sequence[str], timeout: float) -> str:
        """What it has printed by its end, or by the timeout. An earlier request must have connected."""
        from kubernetes import client, stream  # whose absence `_connect` has explained

        with _explaining(f"exec in {namespace}/{pod}"):
            # A client of its own, since `stream` turns the one that it is given into a WebSocket's.
            call = client.CoreV1Api(client.ApiClient(self._client.configuration)).connect_get_namespaced_pod_exec
            options = {"container": container, "command": [*command], "stdout": True, "_preload_content": False}
            with contextlib.closing(stream.stream(call, pod, namespace, **options)) as session:
                session.run_forever(timeout)
                return str(session.read_all())

    def create(self, path: str, body: Object) -> None:
        self._request("POST", path, body=body)

    def merge(self, path: str, body: Object, manager: str | None = None) -> None:
        query = [("fieldManager", manager)] if manager else []
        self._request("PATCH", path, body=body, query_params=query, content_type="application/merge-patch+json")

    def apply(self, path: str, body: Object) -> None:
        """On the server, which removes what an earlier apply set and this one doesn't, and refuses unknown fields."""
        query = [("fieldManager", "gpuready"), ("force", "true"), ("fieldValidation", "Strict")]
        self._request("PATCH", path, body=body, query_params=query, content_type="application/apply-patch+yaml")

    def delete(self, path: str, **options: str) -> None:
        """What is gone already is no failure."""
        try:
            self._request("DELETE", path, **options)
        except ApiFailure as failure:
            if failure.status != 404:
                raise


def run_module(
    options: dict[str, Any], work: Callable[[Context, dict[str, Any]], Mapping[str, Any]], **rules: Any
) -> None:
    """Run a cluster module: `work` gets the options, with `check_mode` among them."""
    spec = {**copy.deepcopy(AUTH_ARG_SPEC), **options}
    module = AnsibleK8SModule(
        argument_spec=spec, supports_check_mode=True, check_k8s=False, check_pyyaml=False, **rules
    )
    try:
        if module.params.get("detach") and (child := detached.detach()):
            with detached.leaving_all_to_the_child():
                module.exit_json(detached=child)
        progress = Progress(detached.say if module.params.get("detach") else lambda _: None)
        context = Context(Api(module.params["kubeconfig"], module.params["context"], module), progress=progress)
        module.exit_json(**work(context, {**module.params, "check_mode": module.check_mode}))
    except Failure as failure:
        module.fail_json(**failure.result())
