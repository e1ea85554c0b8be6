"""What the collection generates, judged strictly by a real API server with NVIDIA's CRDs of each version."""

import json

import pytest
import yaml
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.changes import (
    ApplyDrivers,
    ApplyObjects,
    ApplyPolicy,
)
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._data import deep_merge
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.operator import files, policy_values

from lab.client import kubectl
from lab.shell import LabError, wait_until
from support import plans
from support.fleets import UPSTREAM, VERSIONS, bare, chart_defaults, later_run, openshift, values_of
from support.steps import created, this_round

SCENARIO = "control-plane"
pytestmark = pytest.mark.skipif(not UPSTREAM.is_dir(), reason=f"NVIDIA's CRDs aren't in {UPSTREAM}")

EVERYTHING = {
    "gpu_operator_registry": "mirror.invalid",
    "gpu_operator_pull_secrets": ["mine"],
    "gpu_operator_ca_file": "ca.pem",
    "gpu_operator_driver_repository_file": "mirror.list",
    "gpuready_proxy": "http://proxy.invalid:3128",
    "gpu_operator_mig_layout": {"1g.10gb": 2, "3g.40gb": 1},
    "gpu_operator_time_slices": 2,
    "gpuready_allow_disruption": True,
}
REQUIRED = (
    "daemonsets",
    "dcgm",
    "dcgmExporter",
    "devicePlugin",
    "driver",
    "gfd",
    "nodeStatusExporter",
    "operator",
    "toolkit",
)


def send(found):
    kubectl("create", "--dry-run=server", "--validate=strict", "--filename=-", input=json.dumps(found))


def policy_of(spec):
    return {"apiVersion": "nvidia.com/v1", "kind": "ClusterPolicy", "metadata": {"name": "test"}, "spec": spec}


def is_served():
    try:
        send(policy_of({name: {} for name in REQUIRED}))
    except LabError:
        return False
    return True


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    kubectl("delete", "crds", "--all")
    for path in (UPSTREAM / request.param).glob("crds/nvidia.com_*"):
        kubectl("create", "--filename=-", input=json.dumps(yaml.safe_load(path.read_text())))
    wait_until(is_served, "the CRDs")
    return request.param


def first_plan(version, cluster=None, **installed):
    host = bare(gpu_operator_version=version, **EVERYTHING)
    observed = plans.observed(host, cluster=cluster or plans.cluster(), **installed)
    return fleet.plan(files.loaded(observed, lambda _: b"-----BEGIN CERTIFICATE-----"))


def test_a_field_that_the_version_lacks_is_refused(version):
    with pytest.raises(LabError, match="unknown field"):
        send(policy_of({**{name: {} for name in REQUIRED}, "driver": {"nvidiaDriverCRD": {}}}))


@pytest.mark.parametrize(
    "drivers", [[], [{"name": "mine", "spec": {"version": 580, "usePrecompiled": True}}]], ids=["derived", "listed"]
)
def test_nvidiadrivers(version, drivers):
    """They inherit all that the chart's defaults and every setting of ours put in the ClusterPolicy."""
    extras = {
        "gds": {"enabled": True},
        "gdrcopy": {"enabled": True},
        "driver": {"licensingConfig": {"configMapName": "licence"}, "virtualTopology": {"config": "topology"}},
    }
    spec = policy_values.as_spec(
        deep_merge(
            chart_defaults(version),
            values_of(first_plan(version)),
            extras,
            {"driver": {"nvidiaDriverCRD": {"enabled": True}}},
        )
    )
    switched = {"driver": {"nvidiaDriverCRD": {"enabled": True, "deployDefaultCR": False}}}

    result = later_run(
        bare(gpu_operator_drivers=drivers, gpuready_allow_disruption=True), version=version, values=switched, spec=spec
    )

    (driver,) = this_round(result, ApplyDrivers)[0].manifests
    assert {"certConfig", "repoConfig", "env", "manager", "gds"} <= driver["spec"].keys()
    send(driver)


def test_openshifts_clusterpolicy(version):
    """Only v26.7.0's example is at hand, so the others start from the least that their CRD takes."""
    examples = UPSTREAM / version / "alm-examples.json"
    listed = json.loads(examples.read_text()) if examples.exists() else [policy_of({name: {} for name in REQUIRED})]

    result = first_plan(version, plans.cluster(plans.node(has_gpu=True)), openshift=openshift(version, examples=listed))

    (policy,) = this_round(result, ApplyPolicy)[0].manifests
    assert policy["spec"]["mig"] == {"strategy": "mixed"}
    send(policy)


def test_the_objects_of_kubernetes_own_kinds():
    on_gke = plans.cluster(plans.node(kubelet_version="v1.34.1-gke.100"))
    planned = first_plan("v26.7.0", on_gke)
    namespace, *others = [*created(planned), *this_round(planned, ApplyObjects)[0].manifests]
    kubectl("create", "--validate=strict", "--filename=-", input=json.dumps(namespace))

    assert {each["kind"] for each in others} == {"ResourceQuota", "ConfigMap"}
    for each in others:
        send(each)
