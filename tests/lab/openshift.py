"""Making the lab's cluster pass for OpenShift: its API kinds, its catalog, and a stand-in for OLM."""

import json

import yaml

from lab import operands, paths
from lab.client import apply, kubectl, sh
from lab.shell import run

RHCOS = "418.94.202510081222-0"
PACKAGE = "gpu-operator-certified"
IMAGE = "nvcr.io/nvidia/gpu-operator:v26.7.0"
REAL_EXAMPLES = operands.REAL_CRDS.parent / "alm-examples.json"

_KINDS = {
    "config.openshift.io/v1": ["ClusterVersion"],
    "image.openshift.io/v1": ["ImageStream"],
    "packages.operators.coreos.com/v1": ["PackageManifest"],
    "operators.coreos.com/v1": ["OperatorGroup"],
    "operators.coreos.com/v1alpha1": ["Subscription", "InstallPlan", "ClusterServiceVersion"],
}
_FOLDERS = {
    "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "ServiceAccount": "/api/v1/namespaces/@NAMESPACE@/serviceaccounts",
    "ClusterRoleBinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "Deployment": "/apis/apps/v1/namespaces/@NAMESPACE@/deployments",
    "DaemonSet": "/apis/apps/v1/namespaces/@NAMESPACE@/daemonsets",
}
_ON = {"enabled": True}
_OWN_EXAMPLE = {
    **dict.fromkeys(
        ("cdi", "toolkit", "devicePlugin", "gfd", "dcgm", "dcgmExporter", "migManager", "nodeStatusExporter"), _ON
    ),
    "operator": {},
    "daemonsets": {},
    "validator": {},
    "mig": {"strategy": "single"},
    "driver": {**_ON, "upgradePolicy": {"autoUpgrade": True}},
}


def _crd(api_version, kind, plural=None):
    (group, version), plural = api_version.split("/"), plural or f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": "Cluster" if kind == "ClusterVersion" else "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def _object(api_version, kind, name, namespace=None, **content):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **content}


def _offer(package, catalog, channels, bundle):
    listed = [
        {"name": name, "currentCSV": csvs[0], "entries": [{"name": each} for each in csvs]}
        for name, csvs in channels.items()
    ]
    status = {
        "catalogSource": catalog,
        "catalogSourceNamespace": "openshift-marketplace",
        "defaultChannel": "stable",
        "channels": listed,
    }
    apply(
        _object("packages.operators.coreos.com/v1", "PackageManifest", package, "openshift-marketplace", status=status)
    )
    contents = _object("v1", "ConfigMap", package, "openshift-marketplace", data={"bundle": json.dumps(bundle)})
    kubectl("create", "--filename=-", input=json.dumps(contents))


def _bundles():
    """From the stand-in chart, whose Deployment and NFD worker are what the two operators would bring."""
    text = run("helm", "template", "nfd", paths.STANDINS / "chart", "--namespace=lab-namespace")
    by_kind = {
        each["kind"]: each for each in yaml.safe_load_all(text.replace("lab-namespace", '"@NAMESPACE@"')) if each
    }
    by_kind["Deployment"]["spec"]["template"]["spec"]["containers"][0]["env"].append(
        {"name": "OPERAND_IMAGE", "value": IMAGE}
    )
    crds = [yaml.safe_load(path.read_text()) for path in sorted(operands.CHART.glob("crds/nvidia.com_*"))] or [
        yaml.safe_load(path.read_text()) for path in sorted(operands.CHART.glob("crds/*"))
    ]
    account, binding = by_kind["ServiceAccount"], by_kind["ClusterRoleBinding"]
    own = [_object("nvidia.com/v1", "ClusterPolicy", "gpu-cluster-policy", spec=_OWN_EXAMPLE)]
    by_class = {"workerConfig": {"configData": "sources: {pci: {deviceLabelFields: [class]}}"}}
    nfd_kind = _crd("nfd.openshift.io/v1", "NodeFeatureDiscovery", "nodefeaturediscoveries")

    def placed(*found):
        return [[_FOLDERS[each["kind"]], each] for each in found]

    return (
        {
            "objects": placed(*crds, account, binding, by_kind["Deployment"]),
            "examples": json.loads(REAL_EXAMPLES.read_text()) if REAL_EXAMPLES.exists() else own,
        },
        {
            "objects": placed(nfd_kind, account, {**binding, "metadata": {"name": "nfd"}}),
            "operands": placed(by_kind["DaemonSet"]),
            "examples": [_object("nfd.openshift.io/v1", "NodeFeatureDiscovery", "nfd-instance", spec=by_class)],
        },
    )


def set_driver_toolkit(*tags):
    spec = {"tags": [{"name": tag, "from": {"name": f"lab.invalid/driver-toolkit:{tag}"}} for tag in tags]}
    apply(_object("image.openshift.io/v1", "ImageStream", "driver-toolkit", "openshift", spec=spec))


def present(*nodes):
    for node in nodes:
        sh(node, f"echo OSTREE_VERSION={RHCOS} >> /usr/lib/os-release")
    apply(
        {
            "apiVersion": "v1",
            "kind": "List",
            "items": [_crd(version, kind) for version, kinds in _KINDS.items() for kind in kinds],
        }
    )
    kubectl("wait", "--for=condition=Established", "crds", "--all")
    for name in ("openshift", "openshift-marketplace"):
        kubectl("create", "namespace", name)
    apply(_object("config.openshift.io/v1", "ClusterVersion", "version", status={"desired": {"version": "4.18.26"}}))
    gpu, nfd = _bundles()
    channels = {"v26.3": ["v26.3.3", "v26.3.2"], "v26.7": ["v26.7.0"], "stable": ["v26.7.0", "v26.3.3", "v26.3.2"]}
    _offer(
        PACKAGE,
        "certified-operators",
        {name: [f"{PACKAGE}.{each}" for each in versions] for name, versions in channels.items()},
        gpu,
    )
    _offer("nfd", "redhat-operators", {"stable": ["nfd.4.18.0-202510"]}, nfd)
    kubectl("create", "clusterrolebinding", "olm", "--clusterrole=cluster-admin", "--serviceaccount=openshift:default")
    kubectl("create", "deployment", "olm", "--namespace=openshift", f"--image={IMAGE}", "--", "olm")
