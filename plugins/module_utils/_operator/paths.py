"""Where the API keeps the kinds that the collection writes, and how it labels them."""

from __future__ import annotations

from .._kube import objects
from .._kube.objects import Object

MANAGED_BY = {"app.kubernetes.io/managed-by": "gpuready"}

POLICIES = "/apis/nvidia.com/v1/clusterpolicies"
GPU_CLUSTERS = "/apis/nvidia.com/v1alpha1/gpuclusters"
DRIVERS = "/apis/nvidia.com/v1alpha1/nvidiadrivers"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OLM = "/apis/operators.coreos.com/v1alpha1"

_FOLDERS = {
    "ClusterPolicy": POLICIES,
    "NVIDIADriver": DRIVERS,
    "CustomResourceDefinition": CRDS,
    "ConfigMap": "/api/v1/namespaces/{namespace}/configmaps",
    "Secret": "/api/v1/namespaces/{namespace}/secrets",
}


def of(item: Object) -> str:
    return f"{_FOLDERS[item['kind']].format_map(item['metadata'])}/{objects.name(item)}"
