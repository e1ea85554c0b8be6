"""What the collection, and an operator that it installed, leave in a cluster."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict, cast

from .._cluster.slim import HOLD_ANNOTATION
from .._core import formats
from .._kube import objects
from .._kube.objects import Object, field
from .._kube.steps import Context, Step
from .._nvidia.labels import OPERANDS
from .._operator import paths
from .._operator.paths import MANAGED_BY

if TYPE_CHECKING:
    from .._kube.api import Api

BEFORE = "gpuready.nvidia/before"  # on a Node or a Namespace: its labels from before the first install
RECORD = "/api/v1/namespaces/kube-system/configmaps/gpuready-uninstall"

OPERATORS = re.compile(
    r"nvidia\.com/(gpu\.(?!workload\.config)|(cuda|mig|mps|gfd|vgpu|device-plugin)\.|mig-|gpu-(driver-upgrade|operator))"
)
NFDS = re.compile(r"(feature|nfd)\.node\.kubernetes\.io/")

# Each is removed before those that serve it.
RESOURCES = (
    paths.DRIVERS,
    paths.POLICIES,
    "/apis/nfd.openshift.io/v1/nodefeaturediscoveries",
    f"{paths.OLM}/subscriptions",
)
SUPPORT = (
    "/apis/operators.coreos.com/v1/operatorgroups",
    "/api/v1/configmaps",
    "/api/v1/secrets",
    "/api/v1/resourcequotas",
    "/apis/node.k8s.io/v1/runtimeclasses",
)


class _Optional(TypedDict, total=False):
    release: str | None  # Helm's


class Record(_Optional):
    """What the operator was, kept from its removal to the end of the uninstall."""

    format: int
    namespace: str
    had_nfd: bool  # of its own


class Traces(TypedDict):
    record: Record | None
    objects: list[str]  # the paths of those that the collection made
    has_own_nfd: bool  # through OLM
    marked: list[str]  # nodes and namespaces with an annotation of ours
    crds: list[str]


def noting(labels: dict[str, Any]) -> dict[str, str]:
    return {BEFORE: formats.ORIGINAL_LABELS.dumps(labels=labels)}


def labels_before(item: Object) -> dict[str, str | None]:
    text = objects.annotations_of(item).get(BEFORE)
    return dict(formats.ORIGINAL_LABELS.require(text, objects.name(item))["labels"]) if text else {}


def cleaning(node: Object, record: Record | None) -> dict[str, dict[str, str | None]]:
    """The patch of a node's metadata. Without a record the operator wasn't ours, and its labels stay."""
    patterns = [OPERATORS, *([NFDS] if record["had_nfd"] else [])] if record else []
    labels, annotations = objects.labels(node), objects.annotations_of(node)
    gone = [name for name in labels if any(pattern.match(name) for pattern in patterns)]
    is_users = labels.get(OPERANDS) == "false" and HOLD_ANNOTATION not in annotations
    ours = [
        name
        for name in annotations
        if name.startswith("gpuready.nvidia/") or any(pattern.match(name) for pattern in patterns)
    ]
    return {
        "labels": {
            **{name: None for name in gone if name != OPERANDS or not is_users},
            **(labels_before(node) if record else {}),
        },
        "annotations": dict.fromkeys(ours),
    }


def made_by_us(api: Api, folder: str) -> dict[str, Object]:
    """By path."""
    prefix, _slash, kind = folder.rpartition("/")

    def path(metadata: Object) -> str:
        place = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
        return f"{prefix}{place}/{kind}/{metadata['name']}"

    listed = api.list(folder, label_selector=",".join(map("=".join, MANAGED_BY.items())))
    return {path(item["metadata"]): item for item in listed}


def applied_crds(api: Api) -> list[str]:
    """Those that the collection has applied, or that OLM installed with the operator."""

    def is_ours(crd: Object) -> bool:
        is_applied = any(entry["manager"] == "gpuready" for entry in crd["metadata"].get("managedFields", []))
        return is_applied or objects.name(crd) in ("clusterpolicies.nvidia.com", "nvidiadrivers.nvidia.com")

    return [objects.name(crd) for crd in api.list(paths.CRDS) if is_ours(crd)]


def read_record(api: Api) -> Record | None:
    if not (stored := api.find(RECORD)):
        return None
    return cast(Record, formats.UNINSTALL_RECORD.require(field(stored, "data", "record.json", default=""), RECORD))


@dataclass(frozen=True)
class ReadTraces(Step[Traces]):
    is_change = False
    wants_crds: bool

    def run(self, context: Context) -> Traces:
        api = context.api
        made = [path for folder in (*RESOURCES, *SUPPORT, "/api/v1/namespaces") for path in made_by_us(api, folder)]
        marked = [
            objects.name(item)
            for item in (*api.list("/api/v1/nodes"), *api.list("/api/v1/namespaces"))
            if any(name.startswith("gpuready.nvidia/") for name in objects.annotations_of(item))
        ]
        return {
            "record": read_record(api),
            "objects": made,
            "has_own_nfd": any("/nodefeaturediscoveries/" in path for path in made),
            "marked": marked,
            "crds": applied_crds(api) if self.wants_crds else [],
        }
