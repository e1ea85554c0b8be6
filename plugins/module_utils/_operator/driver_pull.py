"""Pulling the operator's next driver image. Its upgrade controller removes the old driver before it tries the new one."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._core.codes import Code
from .._core.findings import Failure, Finding, error
from .._kube import objects
from .._kube.objects import Object, field
from .._kube.polling import until_none
from .._kube.steps import Context, Result, Step
from . import helm

if TYPE_CHECKING:
    from .._kube.api import Api

_LABEL, _APP = "app.kubernetes.io/name", "gpuready-pull"
_PULL_ERRORS = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_RETRY_SECONDS = 20  # the kubelet tries again after 10


def _image(spec: Object, *suffixes: str) -> str:
    name, version = f"{spec['repository']}/{spec['image']}", str(spec["version"])
    return f"{name}@{version}" if version.startswith("sha256:") else f"{name}:{'-'.join([version, *suffixes])}"


def _names_image(spec: Object) -> bool:
    return all(spec.get(part) for part in ("repository", "image", "version"))


def _charts_driver(chart: helm.Chart) -> Object:
    """With NVIDIADrivers on, the ClusterPolicy may name no image."""
    values = chart["release_values"]
    driver = {**values.get("driver", {}), "nvidiaDriverCRD": {"enabled": False}}
    rendered = helm.render({**chart, "release_values": {**values, "driver": driver}})
    return next((manifest["spec"]["driver"] for manifest in rendered if manifest["kind"] == "ClusterPolicy"), {})


def _new_images(driver: Object, node: dict[str, Any], old_pod: Object, *, keeps_suffix: bool) -> tuple[str, ...]:
    """Those of the driver's next pod that its present one doesn't run."""
    old = [
        container["image"] for container in (*old_pod["spec"]["containers"], *old_pod["spec"].get("initContainers", []))
    ]
    if driver.get("enabled") is False or not _names_image(driver):
        return ()
    is_precompiled, manager = driver.get("usePrecompiled"), driver.get("manager") or {}
    wanted = [_image(manager)] if _names_image(manager) else []
    is_same = keeps_suffix and any(image.startswith(f"{_image(driver)}-") for image in old)
    if not is_same and (node["kernel"] or not is_precompiled):
        wanted.append(_image(driver, *([node["kernel"]] if is_precompiled else []), node["system"]))
    return tuple(image for image in wanted if image not in old)


def _pod(images: tuple[str, ...], driver: Object, old_pod: Object) -> Object:
    container = {
        "command": ["true"],
        "imagePullPolicy": driver.get("imagePullPolicy") or "IfNotPresent",
        "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": f"{_APP}-", "labels": {_LABEL: _APP}},
        "spec": {
            "nodeName": old_pod["spec"]["nodeName"],
            "serviceAccountName": old_pod["spec"].get("serviceAccountName"),  # which may have pull secrets too
            "automountServiceAccountToken": False,
            "imagePullSecrets": [{"name": name} for name in driver.get("imagePullSecrets") or []],
            "tolerations": [{"operator": "Exists"}],
            "containers": [{**container, "name": f"pull-{at}", "image": image} for at, image in enumerate(images)],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
        },
    }


def _unpulled(pod: Object) -> list[Object]:
    """The waiting state of each container whose image isn't there yet. One that fails to start has its image."""
    statuses = field(pod, "status", "containerStatuses") or [{"state": {"waiting": pod.get("status", {})}}]
    waiting = [status["state"]["waiting"] for status in statuses if "waiting" in status["state"]]
    return [state for state in waiting if not state.get("reason", "").startswith(("CreateContainer", "RunContainer"))]


def _not_pulled(pod: Object) -> Finding:
    images = [container["image"] for container in pod["spec"]["containers"]]
    said = [state.get("message") or state.get("reason", "Pending") for state in _unpulled(pod)]
    return error(
        Code.IMAGE_PULL_FAILED,
        pod["spec"]["nodeName"],
        cause="The node can't pull the images of the operator's next driver, so no driver was replaced.",
        remedy="Check that the version has an image for the node's system, that any mirror has it, and the pull secret.",
        evidence=[*images, *said],
    )


def _await_pulls(api: Api, folder: str, count: int, timeout: int) -> None:
    failing_since: dict[str, float] = {}

    def obstacle() -> Finding | None:
        listed = api.list(folder, label_selector=f"{_LABEL}={_APP}")
        pods = [pod for pod in listed if not pod["metadata"].get("deletionTimestamp")]
        if len(pods) < count:
            cause, remedy = "Something deleted a pod that was pulling the next driver.", "Run again."
            raise Failure(error(Code.POD_MISSING, "cluster", cause=cause, remedy=remedy))
        late = [pod for pod in pods if _unpulled(pod)]
        for pod in late:
            if pod["status"].get("phase") == "Failed" or any(s.get("reason") in _PULL_ERRORS for s in _unpulled(pod)):
                since = failing_since.setdefault(objects.name(pod), time.monotonic())
                if time.monotonic() - since >= _RETRY_SECONDS:
                    raise Failure(_not_pulled(pod))
        return _not_pulled(late[0]) if late else None

    until_none(obstacle, timeout)


@dataclass(frozen=True)
class PullDrivers(Step[Result]):
    """On one node for each image."""

    title = "Make sure that the next driver's image can be pulled"
    namespace: str
    timeout: int
    chart: helm.Chart | None  # that is about to be installed
    driver: Object  # the image in force, where there is no such chart
    nodes: dict[str, dict[str, Any]]  # each one's system, kernel and pool
    keeps_suffix: bool

    def run(self, context: Context) -> Result:
        api, folder = context.api, f"/api/v1/namespaces/{self.namespace}/pods"
        running = api.list(folder, label_selector="app.kubernetes.io/component=nvidia-driver")
        usual = _charts_driver(self.chart) if self.chart else self.driver
        pods: dict[tuple[str, ...], Object] = {}
        for old_pod in sorted(running, key=lambda pod: pod["spec"].get("nodeName", "")):
            if node := self.nodes.get(old_pod["spec"].get("nodeName")):
                driver = {**usual, **node["pool"]}
                if images := _new_images(driver, node, old_pod, keeps_suffix=self.keeps_suffix):
                    pods.setdefault(images, _pod(images, driver, old_pod))
        if pods:
            api.delete(folder, label_selector=f"{_LABEL}={_APP}")  # those of a run that was killed
            try:
                for pod in pods.values():
                    api.create(folder, pod)
                _await_pulls(api, folder, len(pods), self.timeout)
            finally:
                api.delete(folder, label_selector=f"{_LABEL}={_APP}")
        return {}
