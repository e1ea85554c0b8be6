"""Creating objects of any kind, adding to those that exist, and labelling nodes.

Not with kubernetes.core.k8s, which lets the environment overrule the kubeconfig, and doesn't outlast a restart of the API.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._core.codes import Code
from .._core.findings import Failure, error
from . import objects
from .failures import ApiFailure
from .objects import Object
from .steps import Context, Result, Step

if TYPE_CHECKING:
    from .api import Api


def _folder(api: Api, manifest: Object) -> str:
    version, kind = manifest["apiVersion"], manifest["kind"]
    group = f"/apis/{version}" if "/" in version else f"/api/{version}"
    for resource in objects.field(api.find(group), "resources", default=[]):
        if resource["kind"] == kind and "/" not in resource["name"]:
            place = f"/namespaces/{manifest['metadata']['namespace']}" if resource["namespaced"] else ""
            return f"{group}{place}/{resource['name']}"
    cause, remedy = f"The API doesn't serve the kind {kind} of {version}.", "Check the operator that is to bring it."
    raise Failure(error(Code.API_REJECTED, objects.name(manifest), cause=cause, remedy=remedy))


def _create(api: Api, manifest: Object) -> None:
    folder = _folder(api, manifest)
    path = f"{folder}/{objects.name(manifest)}"
    if not api.find(path):
        try:
            return api.create(folder, manifest)
        except ApiFailure as failure:
            # A request whose answer was lost is sent again, and then meets itself.
            if failure.status != 409:
                raise
    return api.merge(path, manifest)


@dataclass(frozen=True)
class CreateObjects(Step[Result]):
    title = "Create what is missing"
    manifests: list[Object]
    summary: Sequence[str] = ()

    def describe(self) -> Sequence[str]:
        return self.summary

    def run(self, context: Context) -> Result:
        for manifest in self.manifests:
            _create(context.api, manifest)
        return {"changed": True}


@dataclass(frozen=True)
class LabelNodes(Step[Result]):
    """All of a node's labels in one patch, so that no controller sees some without the others."""

    title = "Label the nodes"
    nodes: dict[str, dict[str, Any]]  # the patch of each one's metadata
    summary: Sequence[str] = ()

    def describe(self) -> Sequence[str]:
        return self.summary

    def run(self, context: Context) -> Result:
        for name, metadata in self.nodes.items():
            context.api.merge(f"/api/v1/nodes/{name}", {"metadata": metadata})
        return {"changed": True}
