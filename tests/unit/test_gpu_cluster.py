"""A cluster whose GPUs a GPUCluster hands out is never taken for one without an operator."""

import json

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import evidence
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._doctor import bundle, report
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.uninstall import plan
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade.baseline import baseline

from support import plans
from support.clusters import capture
from support.fleets import bare, openshift, refusals
from support.hosts import codes

INSTALLS = [{"release": plans.release({"gpuCluster": {"deployCR": True}})}, {"openshift": openshift("v26.7.0")}]


def observed(has_drivers=False, **installed):
    cluster = plans.cluster(gpu_cluster="gpu-cluster", gpu_cluster_has_drivers=has_drivers)
    return plans.observed(bare(), cluster=cluster, namespace="gpu-operator", **installed)


@pytest.mark.parametrize("installed", INSTALLS, ids=["helm", "olm"])
def test_site_and_upgrade_change_nothing(installed):
    for result in (fleet.plan(observed(**installed)), fleet.plan(baseline(observed(**installed)))):
        assert (refusals(result), result["hosts"], result["cluster"]) == (["gpucluster-unmanaged"], {}, None)


@pytest.mark.parametrize(("has_drivers", "expected"), [(False, []), (True, ["gpucluster-unmanaged"])])
def test_a_host_role_may_prepare_its_hosts_unless_the_operator_supplies_drivers(has_drivers, expected):
    assert refusals(fleet.plan(observed(has_drivers, parts=["driver"]))) == expected


def test_uninstall_is_refused():
    traces = {"record": None, "objects": [], "has_own_nfd": False, "marked": [], "crds": ["gpuclusters.nvidia.com"]}

    assert refusals(plan.plan(observed(), traces)) == ["gpucluster-unmanaged"]


def test_the_doctor_says_what_it_has_not_checked_and_advises_no_install():
    cluster = capture()
    cluster.policies, cluster.gpu_clusters = [], [{"metadata": {"name": "gpu-cluster"}}]

    found = report.make(bundle.make("2026-01-01T00:00:00Z", {}, {}, json.loads(json.dumps(evidence.of(cluster))), []))

    assert codes(found["findings"]) == ["gpucluster-unmanaged"]
