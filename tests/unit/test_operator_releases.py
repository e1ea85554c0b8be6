"""Versions at and past the end of the tables, upgrade paths, and OLM's."""

import pytest
import yaml
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator import olm
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.olm import ApproveInstalls

from support import fleets
from support.fleets import bare, cluster_only, first_run, later_run, own, refusals
from support.steps import created, helm_of, this_round

PACKAGE = "gpu-operator-certified"
CONSENT = {"gpuready_allow_disruption": True}


def warnings(result):
    return [each["cause"] for each in result["findings"] if each["code"] == "operator-untested"]


def test_kubernetes_1_37_gets_the_newest_operator():
    result = first_run(own(), kubernetes="v1.37.1")

    assert (helm_of(result)["chart_version"], warnings(result)) == ("v26.7.2", [])


def test_a_kubernetes_past_the_table_gets_it_too_with_a_warning():
    result = first_run(own(), kubernetes="v1.40.0")

    assert helm_of(result)["chart_version"] == "v26.7.2"
    assert warnings(result) == [
        "GPU Operator v26.7.2 isn't known to support Kubernetes v1.40.0. The run goes on with it."
    ]


@pytest.mark.parametrize(("version", "count"), [("v26.7.1", 0), ("v26.7.2", 0), ("v26.7.3", 1), ("v27.3.0", 1)])
def test_an_operator_past_the_table_is_installed_with_a_warning(version, count):
    result = first_run(own(gpu_operator_version=version))

    assert (helm_of(result)["chart_version"], len(warnings(result))) == (version, count)


@pytest.mark.parametrize(("version", "codes"), [("v26.7.0", ["value-invalid"]), ("v27.3.0", [])])
def test_a_field_that_a_later_operator_may_have_is_left_to_the_api(version, codes):
    pools = [{"name": "all", "spec": {"rebootPolicy": "never"}}]

    assert refusals(first_run(bare(gpu_operator_version=version, gpu_operator_drivers=pools))) == codes


@pytest.mark.parametrize(
    ("installed", "wanted", "between"),
    [
        ("v25.3.0", "v26.7.0", "v25.10.1, then v26.3.3"),
        ("v26.3.3", "v27.3.0", "v26.7.2"),
        ("v24.3.0", "v24.9.2", "v24.6.2"),
    ],
)
def test_an_upgrade_that_skips_a_series_is_refused_with_the_path(installed, wanted, between):
    def run(**given):
        return later_run(bare(gpu_operator_version=wanted, **CONSENT, **given), version=installed)

    (refusal,) = [each for each in run()["findings"] if each["severity"] == "error"]

    assert refusal["remedy"] == f"Upgrade to {between} first, or set gpu_operator_allow_unsupported_upgrade."
    assert helm_of(run(gpu_operator_allow_unsupported_upgrade=True))["chart_version"] == wanted


@pytest.mark.parametrize(
    ("installed", "wanted"), [("v25.3.0", "v25.10.1"), ("v26.7.0", "v26.7.2"), ("v26.7.2", "v27.3.0")]
)
def test_an_upgrade_to_the_next_series_goes_ahead(installed, wanted):
    assert refusals(later_run(bare(gpu_operator_version=wanted, **CONSENT), version=installed)) == []


def on_openshift(installed, **subscription):
    versions = {"v26.3": ["v26.3.3", "v26.3.2"], "v26.7": ["v26.7.2", "v26.7.0"], "stable": ["v27.3.0"]}
    offer = {
        "catalog": "certified-operators",
        "catalog_namespace": "openshift-marketplace",
        "default_channel": "stable",
        "channels": {name: [f"{PACKAGE}.{each}" for each in listed] for name, listed in versions.items()},
    }
    found = fleets.openshift(installed, [offer])
    found["packages"][PACKAGE]["subscription"] |= subscription
    return {**found, "namespaces": ["nvidia-gpu-operator"], "grouped_namespaces": ["nvidia-gpu-operator"]}


def olm_upgrade(installed, wanted, **subscription):
    host = bare(gpu_operator_version=wanted, **CONSENT)
    return later_run(host, release=None, version=installed, openshift=on_openshift(installed, **subscription))


def test_a_pending_plan_for_another_version_is_refused_before_the_subscription_changes():
    result = olm_upgrade("v26.3.2", "v26.7.2", pending=[f"{PACKAGE}.v26.3.3"])

    assert (refusals(result), result["cluster"]) == (["olm-version-unavailable"], None)


def test_a_pending_plan_for_the_wanted_version_is_approved():
    result = olm_upgrade("v26.3.2", "v26.3.3", pending=[f"{PACKAGE}.v26.3.3"])

    assert [each["csv"] for each in this_round(result, ApproveInstalls)[0].installs] == [f"{PACKAGE}.v26.3.3"]


def test_a_version_that_olm_would_pass_over_is_refused():
    assert refusals(olm_upgrade("v26.3.3", "v26.7.0")) == ["olm-version-unavailable"]


def test_olm_skips_no_series_either():
    assert refusals(olm_upgrade("v25.10.1", "v26.7.2")) == ["operator-upgrade-unsupported"]


def test_a_subscription_keeps_its_kind_of_approval():
    (subscription,) = created(olm_upgrade("v26.3.3", "v26.7.2"))

    assert (subscription["spec"]["channel"], "installPlanApproval" in subscription["spec"]) == ("v26.7", False)


@pytest.mark.parametrize(("openshift", "version", "count"), [("4.22.1", "v26.7.2", 0), ("4.25.0", "v27.3.0", 1)])
def test_an_openshift_past_the_table_gets_what_its_catalog_recommends(openshift, version, count):
    found = {**on_openshift(""), "version": openshift}
    found["packages"][PACKAGE]["subscription"] = None

    result = cluster_only(openshift=found)

    (subscription,) = [each["spec"] for each in created(result) if each["kind"] == "Subscription"]
    assert (subscription["startingCSV"], subscription["installPlanApproval"]) == (f"{PACKAGE}.{version}", "Manual")
    assert len(warnings(result)) == count


@pytest.mark.skipif(not fleets.UPSTREAM.exists(), reason="../shared/data/upstream is absent")
def test_an_example_loses_only_the_fields_that_its_crd_lacks():
    (crd,) = [yaml.safe_load(path.read_text()) for path in fleets.UPSTREAM.glob("v25.3.0/crds/*clusterpolicies*")]
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    labels = {"daemonsets": {"labels": {"team": "gpu"}}}

    example = {"driver": {"upgradePolicy": {"autoUpgrade": True, "kernelModuleType": "auto"}}, **labels}

    assert olm.pruned(example, schema) == {"driver": {"upgradePolicy": {"autoUpgrade": True}}, **labels}
