"""Which hosts an upgrade moves, and what it refuses."""

import json

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.codes import Code
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure, error
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.steps import mig
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade import plan, post_upgrade
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade.baseline import baseline
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.rollout import Rollout
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.state import HostState

from support import plans
from support.day_two import CLIENT, CUT_OFF, JOURNAL, in_cluster, packaged
from support.fleets import refusals, serving
from support.hosts import VERSION, loaded
from support.steps import held

NEXT = {"nvidia_driver_branch": "620"}
NOTE = {"format": 1, "step": "paused", "labels": {}, "owners": {"toolkit": "host", "operator_has_driver": False}}


def upgrade(observed):
    return plan.plan(observed, fleet.plan(baseline(observed)), "this run")


def alone(*layers, **changes):
    return upgrade(plans.observed(packaged(*layers, is_node=False, **changes)))


@pytest.mark.parametrize("given", [{}, {"nvidia_driver_branch": "580"}, {"nvidia_driver_package_version": VERSION}])
def test_a_host_that_has_what_is_named_doesnt_move(given):
    assert alone(given=given)["moves"] == {}


def test_a_canary_comes_first_and_a_host_that_was_cut_off_before_it():
    hosts = [packaged(name=f"gpu-{number}", given={**NEXT, "gpuready_batch_size": "2"}) for number in range(1, 6)]
    nodes = [*map(serving, hosts[:4]), serving(hosts[4], upgrade=NOTE)]

    planned = upgrade(in_cluster(*hosts, nodes=nodes))

    assert planned["batches"] == [["gpu-5"], ["gpu-1"], ["gpu-2", "gpu-3"], ["gpu-4"]]


@pytest.mark.parametrize(
    ("changes", "consent", "code"),
    [
        ({"installed_by_us": {}}, "gpuready_allow_driver_replace", "driver-not-ours"),
        ({"inherited": ["driver"]}, "gpuready_allow_driver_replace", "driver-not-ours"),
        ({"gpu_users": [CLIENT]}, "gpuready_allow_disruption", "driver-in-use"),
    ],
)
def test_consents(changes, consent, code):
    assert refusals(alone(given=NEXT, **changes)) == [code]
    assert list(alone(given={**NEXT, consent: True}, **changes)["moves"]) == ["gpu-1"]


@pytest.mark.parametrize(
    ("has_controller", "has_local_data", "expected"),
    [(True, False, []), (False, False, ["driver-in-use"]), (True, True, ["driver-in-use"])],
)
def test_only_a_pod_that_comes_back_with_nothing_lost_is_evicted_unasked(has_controller, has_local_data, expected):
    host = packaged(given=NEXT, gpu_users=[{**CLIENT, "in_container": True}])
    pods = {"gpu-1": [{"name": "team/job", "has_controller": has_controller, "has_local_data": has_local_data}]}

    assert refusals(upgrade(in_cluster(host, gpu_pods=pods))) == expected


@pytest.mark.parametrize(
    ("env", "is_refused"), [([], True), ([{"name": "RUNTIME_CONFIG_SOURCE", "value": "file"}], False)]
)
def test_a_node_isnt_rolled_while_its_toolkit_would_break_containerd_on_its_return(env, is_refused):
    host = packaged(given=NEXT, runtime=plans.runtime(plans.READY, version="2.3.4"))
    found = plans.cluster(serving(host, runtime="containerd://2.3.4"), operator=plans.operator(toolkit=True))
    observed = plans.observed(host, cluster=found, release=plans.release({"toolkit": {"env": env}}))

    assert refusals(upgrade(observed)) == ["containerd-config-version"] * is_refused


def test_a_node_that_cant_be_drained_is_refused():
    host = packaged(given=NEXT)

    assert refusals(upgrade(plans.observed(host))) == ["host-only"]
    assert refusals(upgrade(in_cluster(host, nodes=[serving(host, is_ready=False)]))) == ["node-not-ready"]
    assert refusals(upgrade(plans.observed(host, cluster=plans.cluster()))) == ["operator-absent"]


def test_packages_that_were_upgraded_under_the_module_need_only_a_reload():
    (move,) = alone(loaded("580.126.20"))["moves"].values()

    assert move["steps"] == [f"reload the driver, as version {VERSION}"]
    assert move["forward"]["on_host"]["packages"] == []


def test_the_journal_of_format_1_is_read_and_keeps_site_off_the_host():
    host = packaged({"var/lib/gpuready/upgrade.json": json.dumps(JOURNAL)}, is_node=False)

    assert host.snapshot["upgrade"] == CUT_OFF
    assert plans.plan(host)["hosts"]["gpu-1"]["refusals"] == ["upgrade-interrupted"]


@pytest.mark.parametrize(("version", "goes_back"), [("620.32.03", False), ("580.126.20", True)])
def test_a_host_that_was_cut_off_goes_where_the_inventory_now_says(version, goes_back):
    (move,) = alone(upgrade=CUT_OFF, given={"nvidia_driver_package_version": version})["moves"].values()

    assert (move["forward"]["is_rollback"], move["forward"]["driver"]) == (goes_back, version)
    assert move["rollback"]["driver"] == "580.126.20"


@pytest.mark.parametrize(
    ("cut_off", "given", "parts"),
    [
        ({"has_way_back": False}, {}, ["driver"]),
        ({}, {"nvidia_container_toolkit_version": "1.20.1"}, ["driver", "toolkit"]),
    ],
)
def test_short_of_the_whole_way_back_the_old_driver_is_installed_anew(cut_off, given, parts):
    before = {**CUT_OFF["before"], "driver": "595.91.07"}

    (move,) = alone(upgrade={**CUT_OFF, "before": before, **cut_off}, given=given)["moves"].values()

    forward = move["forward"]
    assert [each["request"]["part"] for each in forward["on_host"]["packages"]] == parts
    assert (forward["on_host"]["packages"][0]["request"]["version"], forward["loads"]) == ("595.91.07", True)


def test_a_toolkit_that_was_cut_off_goes_back_without_a_reload():
    cut_off = {
        **CUT_OFF,
        "before": {**CUT_OFF["before"], "driver": VERSION},
        "parts": ["toolkit"],
        "was_unloaded": False,
    }

    (move,) = alone(upgrade=cut_off)["moves"].values()

    assert (move["forward"]["is_rollback"], move["forward"]["on_host"]["unloads"]) == (True, False)


def test_mig_instances_that_cant_be_read_arent_erased_unasked():
    host = packaged(loaded("580.126.20"), is_node=False)
    host.snapshot["driver"] |= {"has_mig": True, "smi": {**host.snapshot["driver"]["smi"], "status": 18}}

    assert refusals(upgrade(plans.observed(host))) == ["driver-in-use"]


def test_a_host_on_the_wrong_version_hasnt_arrived():
    host = packaged(given=NEXT, is_node=False)
    (move,) = upgrade(plans.observed(host))["moves"].values()

    with pytest.raises(Failure, match=f"Its driver is {VERSION}, not 620"):
        post_upgrade.verify(host, move["forward"])


@pytest.mark.parametrize(
    ("state", "note", "expected"),
    [
        ("rolled back", None, "failed: gpu-unhealthy, rolled back"),
        ("begun", None, "failed: gpu-unhealthy, unchanged"),
        ("begun", NOTE, "failed: gpu-unhealthy, out of service"),
    ],
)
def test_a_failed_hosts_fate_is_read_from_its_node(state, note, expected):
    host = packaged(given=NEXT)
    failed = HostState("gpu-1", progress=state, failures=[error(Code.GPU_UNHEALTHY, "gpu-1", cause="", remedy="")])

    outcome = Rollout(
        in_cluster(host, nodes=[serving(host, upgrade=note)]), upgrade(in_cluster(host)), {"gpu-1": failed}
    )

    assert outcome.results() == {"gpu-1": (expected, False)}


def test_a_mig_layout_is_read_with_its_places_and_compute_instances():
    instances = "|   0  MIG 3g.20gb          9        1          4:4     |\n|   0  MIG 1g.5gb          19        9          0:1     |"
    compute = "|   0      1       MIG 1c.3g.20gb       0         0          0:1     |\n" * 2

    assert mig.parse("0, Enabled\n1, Enabled\n2, Disabled\n", instances, compute) == {
        "0": [{"placed": "19:0", "compute": []}, {"placed": "9:4", "compute": ["0", "0"]}],
        "1": [],
    }


@pytest.mark.parametrize("is_allowed", [False, True])
def test_site_removes_stale_paused_labels_with_consent(is_allowed):
    host, label = plans.converged(given={"gpuready_allow_repair": is_allowed}), "nvidia.com/gpu.deploy.device-plugin"

    planned = fleet.plan(in_cluster(host, nodes=[serving(host, {label: "paused-for-driver-upgrade"})]))

    if is_allowed:
        assert held(planned) == {"gpu-1": {"labels": {label: None}}}
    else:
        assert refusals(planned) == ["stale-node-state"]


def test_when_the_operator_sticks_on_one_node_the_others_rows_say_how_far_they_came():
    hosts = [packaged(name=name) for name in ("done", "stuck", "waiting")]
    observed, state = in_cluster(*hosts), "nvidia.com/gpu-driver-upgrade-state"
    nodes = [
        serving(hosts[0], {state: "upgrade-done"}),
        serving(hosts[1], {state: "pod-restart-required"}, stage="driver"),
        serving(hosts[2], {state: "upgrade-required"}),
    ]
    waited = {"failed": True, "nodes": nodes, "findings": [error(Code.IMAGE_PULL_FAILED, "stuck", cause="", remedy="")]}
    planned = {host.name: {"node": host.name, "refusals": []} for host in hosts}

    outcome = Rollout(observed, upgrade(observed), {})
    of_the_cluster = {**waited, "findings": [error(Code.POD_NOT_READY, "operator", cause="", remedy="")]}

    assert outcome.after_failed_operator(planned, waited) == {
        "done": ("upgraded, not tested", True),
        "waiting": ("untouched", False),
    }
    assert outcome.after_failed_operator(planned, of_the_cluster) == {}


def test_a_host_that_was_upgraded_stays_so_when_the_operator_cant_begin():
    observed = in_cluster(packaged(given=NEXT))
    outcome = Rollout(observed, upgrade(observed), {"gpu-1": HostState("gpu-1", progress="done", is_proven=True)})

    assert outcome.after_failed_operator({}, {}) == {"gpu-1": ("upgraded", True)}


def test_without_an_operator_it_finishes_an_interrupted_host_and_otherwise_points_to_site():
    """site refuses such a host and points here, so a refusal would make a circle."""
    interrupted, other = packaged(given=NEXT), packaged(name="gpu-2", given=NEXT)

    def moves(note):
        return upgrade(
            plans.observed(
                interrupted,
                other,
                cluster=plans.cluster(serving(interrupted, upgrade=note, resources={}), serving(other, resources={})),
            )
        )

    assert (list(moves(NOTE)["moves"]), refusals(moves(NOTE))) == (["gpu-1"], [])
    assert (list(moves(None)["moves"]), refusals(moves(None))) == ([], ["operator-absent"])


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [({"is_held": True}, "uninstall if that was interrupted"), ({"resources": {}}, "Remove the label")],
)
def test_a_node_that_could_not_come_back_into_service_is_not_taken_out(changes, remedy):
    host = packaged(given=NEXT)
    node = {
        **serving(host),
        "labels": {**serving(host)["labels"], "nvidia.com/gpu.deploy.operands": "false"},
        **changes,
    }

    planned = upgrade(in_cluster(host, nodes=[node]))

    (finding,) = planned["findings"]
    assert (planned["moves"], finding["code"], remedy in finding["remedy"]) == ({}, "node-not-selected", True)
