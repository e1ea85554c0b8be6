"""The GPUs that nodes offer through Dynamic Resource Allocation, and the claims on them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from .._kube.objects import Object, field

if TYPE_CHECKING:
    from .._kube.api import Api

API = "/apis/resource.k8s.io/v1"
DRIVER = "gpu.nvidia.com"
WHOLE, MIG = CLASSES = ("gpu.nvidia.com", "mig.nvidia.com")
_CLASS_OF_TYPE = {"gpu": WHOLE, "mig": MIG}


def of_node(name: str) -> str:
    """A field selector."""
    return f"spec.driver={DRIVER},spec.nodeName={name}"


def attribute(device: Object, name: str) -> str:
    return str(field(device, "attributes", name, "string", default=""))


def class_of(device: Object) -> str | None:
    """None for a GPU that is kept for virtual machines."""
    return _CLASS_OF_TYPE.get(attribute(device, "type"))


def is_tainted(device: Object) -> bool:
    return any(taint.get("effect") in ("NoSchedule", "NoExecute") for taint in device.get("taints", []))


def devices_by_node(slices: Iterable[Object]) -> dict[str, list[Object]]:
    """As the scheduler reads them: of a pool's newest generation, and none until all its slices are there."""
    pools: dict[tuple[str, str], list[Object]] = defaultdict(list)
    for spec in (resource_slice["spec"] for resource_slice in slices):
        pools[spec.get("nodeName", ""), spec["pool"]["name"]].append(spec)
    devices: dict[str, list[Object]] = defaultdict(list)
    for (node, _name), specs in pools.items():
        newest = max((spec["pool"] for spec in specs), key=lambda pool: pool["generation"])
        current = [spec for spec in specs if spec["pool"]["generation"] == newest["generation"]]
        if len(current) == newest["resourceSliceCount"]:
            devices[node] += (device for spec in current for device in spec.get("devices", []))
    return dict(devices)


def by_class(devices: Iterable[Object]) -> dict[str, int]:
    return dict(sorted(Counter(filter(None, map(class_of, devices))).items()))


def allocations(claim: Object) -> Iterator[Object]:
    """Those of NVIDIA's drivers. Each has a `driver`, a `pool`, which is named for its node, and a `device`."""
    results = field(claim, "status", "allocation", "devices", "results", default=[])
    return (result for result in results if result["driver"].endswith(".nvidia.com"))


def claims(api: Api) -> list[Object]:
    """Those that hold a device of NVIDIA's, in any namespace."""
    return [claim for claim in api.list(f"{API}/resourceclaims") if any(allocations(claim))]
