"""The ResourceClaims of a batch of test pods, and those of others that leave no GPU free."""

from __future__ import annotations

import secrets
import time
from typing import TYPE_CHECKING

from .._core.codes import Code
from .._core.findings import Finding, error
from .._kube import objects
from .._kube.objects import Object
from . import gpu_pod, slices
from .snapshot import Cluster

if TYPE_CHECKING:
    from .._kube.api import Api

_FRESH_SECONDS = 2  # one list of the cluster's claims serves all the nodes that ask in that time


class Claims:
    def __init__(self, api: Api, cluster: Cluster, namespace: str, selector: str) -> None:
        self._api, self._cluster, self._selector = api, cluster, selector
        self._folder = f"{slices.API}/namespaces/{namespace}/resourceclaims"
        self._taken: tuple[float, set[tuple[str, str]]] | None = None
        self._allocated: dict[str, str] = {}  # by node, the name of the test pod's device

    def _taken_devices(self) -> set[tuple[str, str]]:
        """A claim with admin access, such as the validator's, keeps a GPU from nobody."""
        if not self._taken or time.monotonic() - self._taken[0] > _FRESH_SECONDS:
            others = (claim for claim in slices.claims(self._api) if not gpu_pod.is_ours(claim))
            results = (result for claim in others for result in slices.allocations(claim))
            taken = {(result["pool"], result["device"]) for result in results if not result.get("adminAccess")}
            self._taken = (time.monotonic(), taken)
        return self._taken[1]

    def free_class(self, node: Object) -> str | None:
        devices = (device for device in self._cluster.devices(node) if not slices.is_tainted(device))
        free = (device for device in devices if (objects.name(node), device["name"]) not in self._taken_devices())
        return next(iter(slices.by_class(free)), None)

    def create(self, node: str, device_class: str) -> str:
        name = f"{gpu_pod.APP}-{secrets.token_hex(4)}"
        self._allocated.pop(node, None)
        self._api.create(self._folder, gpu_pod.claim(name, node, device_class))
        return name

    def note_allocations(self) -> None:
        """They are erased within seconds of a pod's end."""
        for claim in self._api.list(self._folder, label_selector=self._selector):
            if not claim["metadata"].get("deletionTimestamp"):
                self._allocated |= {result["pool"]: result["device"] for result in slices.allocations(claim)}

    def fault(self, node: Object, listed: str) -> Finding | None:
        """`listed` is the pod's line for its GPU. If the allocation was missed, any of the node's devices will do."""
        name = objects.name(node)
        devices = [
            device for device in self._cluster.devices(node) if self._allocated.get(name) in (None, device["name"])
        ]
        uuids = [slices.attribute(device, "uuid") for device in devices]
        if "UUID" not in listed or not uuids or any(uuid in listed for uuid in uuids):
            return None
        cause, remedy = (
            "The test pod got another GPU than its claim was allocated.",
            "Restart the DRA driver's pod there.",
        )
        return error(Code.GPU_NOT_SEEN, name, cause=cause, remedy=remedy, evidence=[listed, *uuids[:8]])

    def remove(self) -> None:
        self._api.delete(self._folder, label_selector=self._selector)
