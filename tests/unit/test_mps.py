"""MPS either works with the device plugin that the operator brings, or is refused before anything changes."""

import json
from urllib.parse import urlsplit

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.layouts import LabelLayouts

from support import plans
from support.api_servers import Handler, context_of
from support.api_servers import serving as api_server
from support.fleets import bare, cluster_only, first_run, later_run, own, refusals, serving, values_of
from support.steps import created, lines_of, this_round

SHARING = "nvidia.com/device-plugin.config"
CONSENT = {"gpuready_allow_disruption": True}


def sharing_with(default):
    """The arguments of later_run for an operator that has our ConfigMap."""
    config = {"devicePlugin": {"config": {"name": "gpuready-sharing", "default": default}}}
    return {"spec": config, "values": config}


def default_of(result):
    return values_of(result)["devicePlugin"]["config"]["default"]


def batches(result):
    assert not result["refused"], result["findings"]
    return [list(batch.labels) for batch in this_round(result, LabelLayouts)]


def refusal(result):
    (finding,) = (finding for finding in result["findings"] if finding["severity"] == "error")
    assert (result["refused"], finding["code"]) == (True, "layout-invalid")
    return finding


@pytest.mark.parametrize(
    ("given", "default"),
    [
        ({"gpu_operator_version": "v26.7.0"}, "mps-4"),
        ({"gpu_operator_version": "v26.3.3"}, "mps-4"),
        ({"gpu_operator_version": "v25.10.1"}, "whole"),
        ({"gpu_operator_values": {"devicePlugin": {"version": "v0.17.4"}}}, "whole"),
    ],
)
def test_mps_is_the_default_entry_where_the_daemon_reads_no_other(given, default):
    result = first_run(bare(gpu_operator_mps_clients=4, **given))
    (config_map,) = (manifest for manifest in created(result) if manifest["kind"] == "ConfigMap")

    assert default_of(result) == default
    assert json.loads(config_map["data"]["mps-4"])["sharing"]["mps"]["resources"][0]["replicas"] == 4


@pytest.mark.parametrize(
    ("other", "entry"),
    [({}, "whole"), ({"gpu_operator_mps_clients": 8}, "mps-8"), ({"gpu_operator_time_slices": 2}, "time-slicing-2")],
)
def test_mps_on_only_some_nodes_is_refused_where_it_cant_work(other, entry):
    def run(version):
        given = {"gpu_operator_version": version}
        return first_run(bare("a", gpu_operator_mps_clients=4, **given), bare("b", **other, **given))

    assert refusal(run("v26.7.0"))["evidence"] == [f"b: {entry}"]
    assert refusals(run("v25.10.1")) == []


def test_a_node_outside_the_inventory_isnt_given_mps():
    host = bare(gpu_operator_mps_clients=4, **CONSENT)

    assert refusal(later_run(host, nodes=[serving(host), serving(bare("other"))]))["evidence"] == ["other: whole"]


def test_an_upgrade_that_would_end_mps_on_some_nodes_is_refused():
    a, b = (bare(name, gpu_operator_version="v26.3.3", **CONSENT) for name in "ab")
    nodes = [serving(a, {SHARING: "mps-4"}), serving(b)]

    assert refusal(later_run(a, b, nodes=nodes, version="v25.10.1", **sharing_with("whole")))["evidence"] == [
        "b: whole"
    ]


def test_a_default_of_the_users_that_would_stop_mps_is_refused():
    values = {"devicePlugin": {"config": {"default": "whole"}}}

    assert "is mps-4" in refusal(first_run(bare(gpu_operator_mps_clients=4, gpu_operator_values=values)))["cause"]


def test_nodes_in_service_go_to_mps_with_consent_and_one_first():
    hosts = [bare(name, gpu_operator_mps_clients=4, gpuready_batch_size=2, **CONSENT) for name in "abc"]
    before_helm = later_run(*hosts)
    after_helm = later_run(*hosts, nodes=[serving(host, {SHARING: "whole"}) for host in hosts], **sharing_with("mps-4"))

    assert [manifest["metadata"] for manifest in created(before_helm) if manifest["kind"] == "Node"] == [
        {"name": name, "labels": {SHARING: "whole"}} for name in "abc"
    ]
    assert batches(after_helm) == [["a"], ["b", "c"]]
    assert refusals(later_run(bare(gpu_operator_mps_clients=4))) == ["driver-in-use"]


def test_consent_is_asked_before_the_default_changes_even_if_the_gpus_are_not_known_yet():
    existing = {"cluster": {"operator": plans.operator()}, "release": plans.release({})}

    assert refusals(cluster_only(serving(bare()), given={"gpu_operator_mps_clients": 4}, **existing)) == [
        "driver-in-use"
    ]


def test_a_node_that_joined_has_mps_by_default_and_loses_it_only_with_consent():
    assert batches(later_run(bare(gpu_operator_mps_clients=4), **sharing_with("mps-4"))) == [["gpu-1"]]
    assert refusals(later_run(bare(gpu_operator_mps_clients=1), **sharing_with("mps-4"))) == ["driver-in-use"]
    assert default_of(later_run(bare(gpu_operator_mps_clients=1, **CONSENT), **sharing_with("mps-4"))) == "whole"


def test_nodes_whose_mps_a_new_default_has_stopped_dont_wait_for_a_canary():
    hosts = [bare(name, gpu_operator_mps_clients=1, **CONSENT) for name in "abc"]
    nodes = [serving(host, {SHARING: "mps-4"}) for host in hosts]

    assert batches(later_run(*hosts, nodes=nodes, **sharing_with("whole"))) == [["a", "b", "c"]]


def test_a_node_that_was_left_without_gpus_gets_its_default():
    host = bare(gpu_operator_mps_clients=4)
    node = serving(host, {SHARING: "mps-4"}, stage="resources", resources={})

    assert default_of(later_run(host, nodes=[node], **sharing_with("whole"))) == "mps-4"


@pytest.mark.parametrize(
    "given", [{"gpu_operator_mig_layout": "all-balanced"}, {"gpu_operator_values": {"mig": {"strategy": "mixed"}}}]
)
def test_mps_is_refused_beside_mixed_mig(given):
    old = {"gpu_operator_version": "v25.10.1"}
    shared = {name: value for name, value in given.items() if name == "gpu_operator_values"}
    finding = refusal(first_run(bare("a", gpu_operator_mps_clients=4, **old, **shared), bare("b", **old, **given)))

    assert ("mig.strategy is mixed" in finding["cause"], finding["evidence"]) == (True, ["a"])


def test_mixed_mig_is_refused_beside_mps_that_is_there_already():
    host = bare("b", gpu_operator_mig_layout="all-balanced", **CONSENT)
    nodes = [serving(bare("a"), {SHARING: "mps-4"}), serving(host)]

    assert refusal(later_run(host, nodes=nodes, version="v25.10.1", **sharing_with("whole")))["evidence"] == ["a"]


def test_mig_is_refused_on_a_node_that_keeps_its_mps():
    host = bare(gpu_operator_mig_layout="all-1g.10gb", **CONSENT)

    assert "MPS works neither" in refusal(later_run(host, **sharing_with("mps-4")))["cause"]


def test_mps_can_be_ended_and_time_slicing_begun_in_one_run():
    host = bare(gpu_operator_mps_clients=1, gpu_operator_time_slices=2, **CONSENT)

    assert "set the sharing time-slicing-2 on gpu-1" in lines_of(later_run(host, **sharing_with("mps-4")))


@pytest.mark.parametrize(("has_mps", "codes"), [(True, []), (False, ["layout-invalid"])])
def test_a_hosts_driver_needs_the_control_program(has_mps, codes):
    host = own(gpu_operator_mps_clients=4)
    host.snapshot["driver"]["has_mps"] = has_mps

    assert refusals(first_run(host)) == codes


class Cluster(Handler):
    def do_GET(self):
        self.answer(200, self.server.objects[urlsplit(self.path).path.split("/")[-1]])

    def do_PATCH(self):
        self.server.writes.append(self.body()["metadata"]["labels"][SHARING])
        self.answer(200, {})

    def do_DELETE(self):
        self.server.writes.append(self.path.split("/")[-1])
        self.answer(200, {})


PLUGIN, DAEMON = "nvidia-device-plugin-daemonset", "nvidia-device-plugin-mps-control-daemon"


@pytest.mark.parametrize(
    ("pods_began", "labels", "restarted"),
    [("09:00", {}, [PLUGIN]), ("11:00", {}, []), ("11:00", {SHARING: "mps-2"}, [DAEMON])],
    ids=["a plugin older than the entry", "pods that have it", "a daemon with other limits"],
)
def test_pods_that_would_miss_the_new_entry_are_restarted(pods_began, labels, restarted):
    pods = [
        {"metadata": {"name": app, "labels": {"app": app}, "creationTimestamp": f"2026-01-01T{pods_began}:00Z"}}
        for app in (PLUGIN, DAEMON)
    ]
    with api_server(Cluster) as server:
        server.writes = []
        server.objects = {
            "gpuready-sharing": {"metadata": {"managedFields": [{"time": "2026-01-01T10:00:00Z"}]}},
            "gpu-1": {"metadata": {"labels": labels}},
            "pods": {"metadata": {}, "items": pods},
        }
        LabelLayouts("gpu-operator", {"gpu-1": {SHARING: "mps-4"}}).run(context_of(server))

    assert server.writes == ["mps-4", *restarted]
