"""A MIG layout that the operator didn't make is kept, or the run is refused."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.layouts import LabelLayouts
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._data import at

from support import plans
from support.fleets import cluster_only, first_run, later_run, own, refusals, serving, values_of
from support.steps import awaited_resources, helm_of, this_round

DEFAULT, LABEL = "migManager.config.default", "nvidia.com/mig.config"
CONSENT = {"gpuready_allow_disruption": True}
OTHER_PLUGIN = {"devicePlugin": {"enabled": False}}
KEEPING, ERASING = ({"migManager": {"config": {"default": default}}} for default in ("", "all-disabled"))


def divided(**given):
    host = own(**given)
    host.snapshot["gpus"][0]["mig"] = "enabled"
    return host


def test_a_node_that_another_plugin_serves_keeps_its_layout():
    host = divided(gpu_operator_values=OTHER_PLUGIN)

    assert at(values_of(first_run(host, nodes=[serving(host)])), DEFAULT) == ""


@pytest.mark.parametrize(("version", "value"), [("v26.7.0", ""), ("v25.3.4", '""')])
def test_a_node_that_cant_be_examined_keeps_whatever_layout_it_has(version, value):
    node = plans.node(os_image="Bottlerocket OS 1.40.0", has_gpu=True, stage="ready", resources={"nvidia.com/gpu": 7})

    result = cluster_only(node, given={"gpu_operator_version": version}, cluster={"kubernetes_version": "v1.33.1"})

    assert at(values_of(result), DEFAULT) == value


def test_a_fleet_without_mig_is_safe_for_a_node_that_joins_with_it():
    assert at(values_of(first_run(own())), DEFAULT) == ""


def test_a_running_mig_manager_isnt_given_the_value():
    assert helm_of(later_run(own(), spec=ERASING)) is None


def test_the_value_stays_for_nodes_that_join_later():
    assert (
        at(
            values_of(later_run(divided(**CONSENT), values={**KEEPING, "gpuready": {"format": 1}}, spec=KEEPING)),
            DEFAULT,
        )
        == ""
    )


@pytest.mark.parametrize(
    ("given", "is_refused"),
    [
        ({}, True),
        ({"gpu_operator_mig_layout": "all-1g.10gb"}, True),
        ({"gpu_operator_mig_layout": "all-1g.10gb", **CONSENT}, False),
        ({"gpu_operator_values": KEEPING}, False),
        ({"gpu_operator_values": {"migManager": {"enabled": False}}}, False),
    ],
)
def test_of_a_host_that_offers_nothing_yet_the_owner_is_asked(given, is_refused):
    assert set(refusals(first_run(divided(**given)))) == ({"driver-in-use"} if is_refused else set())


@pytest.mark.parametrize(("values", "labels"), [(ERASING, {}), ({}, {LABEL: "all-disabled"})])
def test_a_value_or_an_old_label_that_would_erase_it_is_refused(values, labels):
    host = divided(gpu_operator_values={**OTHER_PLUGIN, **values})

    assert refusals(first_run(host, nodes=[serving(host, labels)])) == ["driver-in-use"]


def test_a_host_isnt_prepared_under_an_operator_that_would_erase_it_before_helm_runs():
    host = divided(gpu_operator_values=KEEPING)

    assert refusals(later_run(host, spec=ERASING)) == ["driver-in-use"]
    assert refusals(later_run(host, spec=KEEPING, values=KEEPING)) == []


def test_a_kept_layout_is_removed_only_on_request_and_with_consent():
    def run(**given):
        return later_run(divided(gpu_operator_mig_layout="all-disabled", **given), spec=KEEPING, values=KEEPING)

    assert refusals(run()) == ["driver-in-use"]
    assert this_round(run(**CONSENT), LabelLayouts)[0].labels["own-1"][LABEL] == "all-disabled"


def test_a_kept_layout_can_be_time_sliced_but_isnt_counted_as_whole_gpus():
    result = later_run(divided(gpu_operator_time_slices=2), spec=KEEPING, values=KEEPING)

    assert (refusals(result), awaited_resources(result)) == ([], {})
