"""The operator's toolkit must never stop a node's containerd, and is restarted where its programs are gone."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.toolkit import RestartToolkit

from support.fleets import bare, cluster_only, first_run, later_run, refusals, serving, values_of
from support.hosts import codes
from support.plans import READY, node, runtime
from support.steps import held, helm_of, released, this_round

SOURCE = "RUNTIME_CONFIG_SOURCE"
OPERANDS = "nvidia.com/gpu.deploy.operands"


def env(result, section="toolkit"):
    return {each["name"]: each["value"] for each in values_of(result).get(section, {}).get("env", [])}


def host_with(name="gpu-1", given=None, runtimes=READY, **changes):
    host = bare(name, **given or {})
    host.snapshot["runtime"] = runtime(runtimes, **changes)
    return host


def node_of(host, **changes):
    return node(host.name, runtime=f"containerd://{host.snapshot['runtime']['version']}", **changes)


def ours():
    return values_of(first_run(bare()))


@pytest.mark.parametrize(("version", "source"), [("2.3.4", "file"), ("2.0.6", "file"), ("1.7.24", None)])
def test_without_host_access_containerd_2_may_have_an_older_root(version, source):
    assert env(cluster_only(node(has_gpu=True, runtime=f"containerd://{version}"))).get(SOURCE) == source


@pytest.mark.parametrize(("root", "dumped", "source"), [(4, 4, None), (3, 4, "file"), (4, 5, "file")])
def test_the_root_is_compared_with_what_the_hosts_containerd_dumps(root, dumped, source):
    host = host_with(version="2.9.0", config_version=root, dump_version=dumped)

    assert env(first_run(host, nodes=[node_of(host)])).get(SOURCE) == source


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        ("k3s", {"CONTAINERD_CONFIG": "/run/gpuready/containerd.toml"}),
        ("k0s", {SOURCE: "file"}),
    ],
)
def test_without_host_access_a_node_may_have_dockers_containerd_too(distribution, expected):
    assert expected.items() <= env(cluster_only(node(has_gpu=True, distribution=distribution))).items()


def joining(values, **facts):
    old, new = host_with(), host_with("gpu-2", version="2.3.4")
    hosts = [new] if facts.get("has_limit") else [old, new]
    return later_run(*hosts, nodes=[serving(old), node_of(new)], values=values, **facts)


def test_a_joining_host_is_held_until_the_toolkit_has_the_variable():
    result = joining(ours())

    assert env(result)[SOURCE] == "file"
    assert held(result)["gpu-2"]["labels"] == {OPERANDS: "false"}
    assert list(held(result)) == ["gpu-2"]
    assert released(result) == {}


def test_it_is_refused_where_the_variable_cant_be_set():
    assert refusals(joining({})) == ["containerd-config-version"]
    assert refusals(joining(ours(), has_limit=True, is_partial=True)) == ["containerd-config-version"]


def in_service(host, values, **facts):
    return later_run(host, nodes=[serving(host, runtime="containerd://2.3.4")], values=values, **facts)


def test_a_working_cluster_with_the_newest_root_is_left_alone():
    assert helm_of(in_service(host_with(version="2.3.4", config_version=4), ours())) is None


def test_a_containerd_that_was_upgraded_under_the_toolkit_gets_the_variable_and_stays_in_service():
    result = in_service(host_with(version="2.3.4"), ours())

    assert (env(result)[SOURCE], bool(held(result))) == ("file", False)


@pytest.mark.parametrize(("values", "root_gap"), [({}, None), (ours(), "version")], ids=["not ours", "an unfit root"])
def test_where_it_cant_be_set_nothing_may_restart_that_toolkit(values, root_gap):
    def run(given=None, **changes):
        return in_service(host_with(given=given, version="2.3.4", root_gap=root_gap, **changes), values)

    left_alone = run()
    changed = run({"gpu_operator_values": {"toolkit": {"version": "v1.20.1"}}, "gpuready_allow_disruption": True})
    repaired = run({"gpuready_allow_runtime_repair": True}, programs={"nvidia": False})

    assert (refusals(left_alone), helm_of(left_alone)) == ([], None)
    assert "containerd-config-version" in codes(left_alone["findings"])
    assert refusals(changed) == refusals(repaired) == ["containerd-config-version"]


def test_a_repair_doesnt_restart_the_toolkit_before_it_has_the_variable():
    host = host_with(given={"gpuready_allow_runtime_repair": True}, version="2.3.4", programs={"nvidia": False})

    result = in_service(host, ours())

    assert (env(result)[SOURCE], bool(this_round(result, RestartToolkit))) == ("file", False)


def test_after_k0s_1_36_the_toolkit_gets_its_new_paths():
    def k0s(version, **given):
        host = bare(**given)
        host.snapshot["runtime"] = runtime(READY, "k0s", version=version)
        return host, {"runtime": f"containerd://{version}", "distribution": "k0s"}

    old, facts = k0s("1.7.27")
    values = values_of(first_run(old, nodes=[node(old.name, **facts)]))
    new, facts = k0s("2.2.1", gpuready_allow_disruption=True)

    upgraded = env(later_run(new, nodes=[serving(new, **facts)], values=values))

    assert upgraded["CONTAINERD_CONFIG"] == "/run/gpuready/containerd.toml"
    assert upgraded[SOURCE] == "file=/etc/k0s/containerd.toml"


@pytest.mark.parametrize(
    ("other", "operator", "is_refused"),
    [
        ({"version": "2.1.4", "root_gap": "runtime_type"}, "v26.3.3", True),
        ({"version": "2.1.4", "root_gap": "runtime_type"}, "v26.7.0", False),
        ({"version": "2.1.4", "root_gap": "handler"}, "v26.7.0", False),
        ({"version": "1.7.24", "root_gap": "handler"}, "v26.7.0", True),
        ({"version": "2.1.4", "root_gap": "version", "config_version": None}, "v26.7.0", True),
    ],
)
def test_a_root_that_the_toolkit_cant_start_from_is_refused(other, operator, is_refused):
    given = {"gpu_operator_version": operator}
    hosts = [host_with(given=given, version="2.1.4"), host_with("gpu-2", given, **other)]

    assert refusals(first_run(*hosts, nodes=list(map(node_of, hosts)))) == ["containerd-config-version"] * is_refused


def without_program(**given):
    handlers = {"runc": "", "nvidia": "/usr/local/nvidia/toolkit/nvidia-container-runtime"}
    return host_with(given=given, runtimes={**READY, "handlers": handlers}, programs={"nvidia": False})


def test_a_lost_program_fails_site_as_it_fails_the_doctor():
    assert refusals(later_run(without_program(), values=ours())) == ["stale-runtime-binary"]


def test_with_consent_the_toolkit_is_restarted_and_the_node_proven_again():
    planned = later_run(without_program(gpuready_allow_runtime_repair=True), values=ours())

    assert (this_round(planned, RestartToolkit)[0].nodes, planned["cluster"]["prove"]) == (["gpu-1"], ["gpu-1"])


def test_a_toolkit_that_has_yet_to_run_brings_the_program_itself():
    assert "stale-runtime-binary" not in codes(first_run(without_program())["findings"])


@pytest.mark.parametrize(
    ("operator", "is_enforcing", "uses_api"),
    [("v25.10.1", True, True), ("v25.10.1", False, False), ("v26.7.0", True, False)],
)
def test_under_selinux_v25_10_labels_nodes_through_the_api(operator, is_enforcing, uses_api):
    host = host_with(given={"gpu_operator_version": operator}, is_selinux_enforcing=is_enforcing)

    assert env(first_run(host), "gfd") == ({"USE_NODE_FEATURE_API": "true"} if uses_api else {})
