"""OpenShift's Operator Lifecycle Manager: what it offers and has installed, and approving one version."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from .._core.codes import Code
from .._core.findings import Failure, Finding, error
from .._kube import objects
from .._kube.failures import unless_forbidden
from .._kube.objects import Object, field
from .._kube.polling import until_none
from .._kube.steps import Context, Result, Step
from . import paths

if TYPE_CHECKING:
    from .._kube.api import Api

GPU_OPERATOR, NFD = "gpu-operator-certified", "nfd"
MARKETPLACE = "openshift-marketplace"


class Offer(TypedDict):
    catalog: str
    catalog_namespace: str
    default_channel: str
    channels: dict[str, list[str]]  # the ClusterServiceVersions of each, its current one first


class Subscription(TypedDict):
    name: str
    namespace: str
    channel: str | None
    catalog: str
    starting: str | None
    installed: str | None  # the ClusterServiceVersion
    has_succeeded: bool
    pending: list[str]  # what an InstallPlan that awaits approval would install
    examples: dict[str, Object]  # by kind


class Package(TypedDict):
    offers: list[Offer]
    subscription: Subscription | None


class OpenShift(TypedDict):
    version: str
    is_upgrading: bool
    driver_toolkit: list[str] | None  # the tags of its image stream that have an image
    packages: dict[str, Package]
    namespaces: list[str]
    grouped_namespaces: list[str]  # a second OperatorGroup would stop every install there
    has_nfd_instance: bool


def _offer(manifest: Object) -> Offer:
    status = manifest["status"]
    return {
        "catalog": status["catalogSource"],
        "catalog_namespace": status["catalogSourceNamespace"],
        "default_channel": status["defaultChannel"],
        "channels": {
            channel["name"]: list(
                dict.fromkeys([channel["currentCSV"], *(entry["name"] for entry in channel.get("entries") or [])])
            )
            for channel in status["channels"]
        },
    }


def _csv(api: Api, namespace: str, name: str | None) -> Object | None:
    return api.find(f"{paths.OLM}/namespaces/{namespace}/clusterserviceversions/{name}") if name else None


def _pending(api: Api, subscription: Object) -> list[str]:
    name, namespace = field(subscription, "status", "installPlanRef", "name"), subscription["metadata"]["namespace"]
    plan = None
    with unless_forbidden():  # such credentials can't approve one either
        plan = api.find(f"{paths.OLM}/namespaces/{namespace}/installplans/{name}") if name else None
    return list(plan["spec"]["clusterServiceVersionNames"]) if plan and not plan["spec"].get("approved") else []


def pruned(value: Any, schema: Object) -> Any:
    """Without the fields that the schema lacks."""
    if not isinstance(value, dict) or "properties" not in schema or schema.get("x-kubernetes-preserve-unknown-fields"):
        return value
    return {
        key: pruned(inner, schema["properties"][key]) for key, inner in value.items() if key in schema["properties"]
    }


def _accepted(api: Api, policy: Object) -> Object:
    """Our applies are strict, and the examples of some releases have a field in the wrong place."""
    crd = None
    with unless_forbidden():
        crd = api.find(f"{paths.CRDS}/clusterpolicies.nvidia.com")
    versions = {version["name"]: version for version in field(crd, "spec", "versions", default=[])}
    schema = field(versions, "v1", "schema", "openAPIV3Schema", "properties", "spec", default={})
    return {**policy, "spec": pruned(policy["spec"], schema)}


def _subscription(api: Api, item: Object) -> Subscription:
    namespace = item["metadata"]["namespace"]
    csv = _csv(api, namespace, field(item, "status", "installedCSV"))
    examples = json.loads(field(csv, "metadata", "annotations", "alm-examples", default="[]"))
    return {
        "name": objects.name(item),
        "namespace": namespace,
        "channel": item["spec"].get("channel"),
        "catalog": item["spec"]["source"],
        "starting": item["spec"].get("startingCSV"),
        "installed": objects.name(csv) if csv else None,
        "has_succeeded": field(csv, "status", "phase") == "Succeeded",
        "pending": _pending(api, item),
        "examples": {
            example["kind"]: _accepted(api, example) if example["kind"] == "ClusterPolicy" else example
            for example in examples
        },
    }


def observe(api: Api) -> OpenShift | None:
    if not (cluster := api.find("/apis/config.openshift.io/v1/clusterversions/version")):
        return None
    manifests = api.list(f"/apis/packages.operators.coreos.com/v1/namespaces/{MARKETPLACE}/packagemanifests")
    subscriptions = {
        subscription["spec"]["name"]: subscription for subscription in api.list(f"{paths.OLM}/subscriptions")
    }
    stream = api.find("/apis/image.openshift.io/v1/namespaces/openshift/imagestreams/driver-toolkit")
    groups = api.list("/apis/operators.coreos.com/v1/operatorgroups")
    return {
        "version": field(cluster, "status", "desired", "version", default=""),
        "is_upgrading": objects.condition(cluster, "Progressing").get("status") == "True",
        "driver_toolkit": [
            tag["name"] for tag in field(stream, "spec", "tags", default=[]) if field(tag, "from", "name")
        ]
        if stream
        else None,
        "packages": {
            name: {
                "offers": [_offer(manifest) for manifest in manifests if objects.name(manifest) == name],
                "subscription": _subscription(api, subscriptions[name]) if name in subscriptions else None,
            }
            for name in (GPU_OPERATOR, NFD)
        },
        "namespaces": list(map(objects.name, api.list("/api/v1/namespaces"))),
        "grouped_namespaces": [group["metadata"]["namespace"] for group in groups],
        "has_nfd_instance": bool(api.list("/apis/nfd.openshift.io/v1/nodefeaturediscoveries")),
    }


def _failure(wanted: dict[str, str], cause: str, *about: Object | None) -> Finding:
    said = [field(item, "status", "message", default="") for item in about]
    remedy = f"Read the Subscription, InstallPlan and ClusterServiceVersion in namespace {wanted['namespace']}."
    evidence = [*said, *(line for item in about for line in _conditions(item))]
    return error(Code.OLM_INSTALL_FAILED, wanted["csv"], cause=cause, remedy=remedy, evidence=evidence)


def _conditions(item: Object | None) -> list[str]:
    return [
        condition["message"]
        for condition in field(item, "status", "conditions", default=[])
        if condition.get("message")
    ][-3:]


def _advance(api: Api, wanted: dict[str, str]) -> Finding | None:
    """Returns what is still to happen."""
    folder = f"{paths.OLM}/namespaces/{wanted['namespace']}"
    subscription = api.get(f"{folder}/subscriptions/{wanted['subscription']}")
    if csv := _csv(api, wanted["namespace"], wanted["csv"]):
        # It can come back from Failed, as when an image was slow.
        is_done = (
            field(csv, "status", "phase") == "Succeeded"
            and field(subscription, "status", "installedCSV") == wanted["csv"]
        )
        return None if is_done else _failure(wanted, f"Its install is at {field(csv, 'status', 'phase')}.", csv)
    name = field(subscription, "status", "installPlanRef", "name")
    plan = api.find(f"{folder}/installplans/{name}") if name else None
    offered = field(plan, "spec", "clusterServiceVersionNames", default=[])
    if not plan or field(plan, "status", "phase") == "Complete":
        return _failure(wanted, "OLM makes no InstallPlan for it.", subscription)
    if offered != [wanted["csv"]] and not plan["spec"].get("approved"):
        cause = f"The InstallPlan would install {', '.join(offered)}, so it wasn't approved."
        remedy = "OLM upgrades along its catalog's path. Ask for that version first, or approve the plan yourself."
        raise Failure(error(Code.OLM_VERSION_UNAVAILABLE, wanted["csv"], cause=cause, remedy=remedy))
    if field(plan, "status", "phase") == "Failed":
        raise Failure(_failure(wanted, "Its InstallPlan has failed.", plan))
    if not plan["spec"].get("approved"):
        api.merge(f"{folder}/installplans/{name}", {"spec": {"approved": True}})
    return _failure(wanted, "Its InstallPlan hasn't completed.", plan)


@dataclass(frozen=True)
class ApproveInstalls(Step[Result]):
    title = "Approve the wanted versions, and wait until OLM has installed them"
    installs: list[dict[str, str]]  # namespace, subscription and csv
    timeout: int

    def describe(self) -> Sequence[str]:
        return [
            "subscribe to {csv} in namespace {namespace}, and approve only that".format_map(install)
            for install in self.installs
        ]

    def run(self, context: Context) -> Result:
        for install in self.installs:
            until_none(partial(_advance, context.api, install), self.timeout)
        return {"changed": True}
