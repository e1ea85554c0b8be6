"""A pod that asks for no GPU gets none: under both owners of the toolkit, with and without CDI."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.probe import processes
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.probe.toolkit import (
    ACCEPTS_MOUNTS,
    ACCEPTS_VARIABLE,
)
from ansible_collections.gpuready.nvidia.plugins.module_utils._nvidia import isolation as rules
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.isolation import dependent_pods, read
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import settings
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.model import Member
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.toolkit import owners_to_isolate

from support.fleets import bare, cluster_only, first_run, refusals, serving, values_of
from support.hosts import WORKING, codes, loaded, toolkit
from support.plans import ISOLATED, READY, cluster, member, node, operator, plan, release, runtime
from support.steps import helm_of

SETTING = rules.SETTING
OLD_CONTAINERD = "containerd://1.6.20"
CLOSED, WITH_MOUNTS = {ACCEPTS_VARIABLE: False}, {ACCEPTS_MOUNTS: True}
BY_MOUNTS = {rules.STRATEGY: "volume-mounts"}
NOTEBOOK = {"name": "team/notebook", "node": "gpu-1", "reason": "class", "runtime_class": "nvidia"}


def open_host(*layers, name="gpu-1", **given):
    return member(WORKING, toolkit(), *layers, name=name, given=given, runtime=runtime(READY))


def config(result, name="gpu-1"):
    return result["hosts"][name]["work"].get("toolkit", {}).get("config", {})


def env(result, section):
    values = values_of(result) if helm_of(result) else {}
    return {each["name"]: each["value"] for each in values.get(section, {}).get("env", [])}


def rerun(*hosts, cdi=True, is_operators=False, nodes=None, values=None, **facts):
    """On a cluster that was set up with isolation off."""
    earlier = bare(**{SETTING: False}) if is_operators else open_host(**{SETTING: False})
    stored = values_of(first_run(earlier, nodes=[node(**{} if cdi else {"runtime": OLD_CONTAINERD})]))
    existing = operator(cdi=cdi, toolkit=is_operators, driver=is_operators)
    found = cluster(*nodes or map(serving, hosts), operator=existing)
    return plan(*hosts, cluster=found, release=release(stored if values is None else values), **facts)


def test_a_first_install_with_cdi_closes_the_hosts_toolkit_and_accepts_no_mounts():
    result = first_run(open_host())

    assert (config(result), env(result, "devicePlugin")) == (CLOSED, {})


def test_a_first_install_without_cdi_hands_out_gpus_by_mounts():
    result = first_run(open_host(), nodes=[node(runtime=OLD_CONTAINERD)])

    assert (config(result), env(result, "devicePlugin")) == ({**CLOSED, **WITH_MOUNTS}, BY_MOUNTS)


@pytest.mark.parametrize(
    ("containerd", "of_toolkit", "of_plugin"),
    [("containerd://1.7.24", {}, {}), (OLD_CONTAINERD, {rules.ACCEPTS_MOUNTS: "true"}, BY_MOUNTS)],
)
def test_a_first_install_closes_the_operators_toolkit(containerd, of_toolkit, of_plugin):
    result = first_run(bare(), nodes=[node(runtime=containerd)])

    assert env(result, "toolkit") == {rules.ACCEPTS_VARIABLE: "false", **of_toolkit}
    assert env(result, "devicePlugin") == of_plugin


def test_a_platforms_own_variables_stay_beside_it():
    cos = node(os_image="Container-Optimized OS from Google", has_gpu=True, runtime="containerd://2.0.6")

    assert env(cluster_only(cos), "toolkit") == {"RUNTIME_CONFIG_SOURCE": "file", rules.ACCEPTS_VARIABLE: "false"}


def test_a_host_outside_a_cluster_stays_open_unless_it_is_asked():
    assert config(plan(open_host())) == {}
    assert config(plan(open_host(**{SETTING: True}))) == {**CLOSED, **WITH_MOUNTS}


def test_an_open_cluster_of_ours_is_closed_without_consent():
    assert config(rerun(open_host())) == CLOSED
    assert env(rerun(bare(), is_operators=True), "toolkit") == {rules.ACCEPTS_VARIABLE: "false"}


def test_a_toolkit_whose_restart_would_end_containers_needs_consent():
    host = bare()
    host.snapshot["runtime"]["restart_spares_containers"] = False

    assert refusals(rerun(host, is_operators=True)) == ["driver-in-use"]


@pytest.mark.parametrize("is_operators", [False, True])
@pytest.mark.parametrize(
    ("given", "closes"), [({}, False), ({"gpuready_allow_disruption": True}, True), ({SETTING: True}, True)]
)
def test_pods_that_rely_on_the_variable_are_named_and_need_consent(is_operators, given, closes):
    host = bare(**given) if is_operators else open_host(**given)

    result = rerun(host, is_operators=is_operators, dependent_pods=[NOTEBOOK])

    named = [each["evidence"] for each in result["findings"] if each["code"] == "isolation-needs-consent"]
    assert (config(result) == CLOSED or rules.ACCEPTS_VARIABLE in env(result, "toolkit")) is closes
    assert named == ([] if closes else [["team/notebook on gpu-1"]])


@pytest.mark.parametrize("is_operators", [False, True])
@pytest.mark.parametrize(
    ("given", "closes"), [({}, False), ({"gpuready_allow_disruption": True}, True), ({SETTING: True}, True)]
)
def test_pods_that_cant_be_listed_need_consent_too(is_operators, given, closes):
    host = bare(**given) if is_operators else open_host(**given)

    result = rerun(host, is_operators=is_operators, dependent_pods=None)

    causes = [each["cause"] for each in result["findings"] if each["code"] == "isolation-needs-consent"]
    assert (config(result) == CLOSED or rules.ACCEPTS_VARIABLE in env(result, "toolkit")) is closes
    assert ["may not list" in cause for cause in causes] == ([] if closes else [True])


@pytest.mark.parametrize(
    ("given", "in_docker", "closes"), [({}, True, False), ({}, False, True), ({SETTING: True}, True, True)]
)
def test_a_docker_container_with_a_gpu_is_named_and_needs_consent(given, in_docker, closes):
    host = open_host(**given)
    host.snapshot["gpu_users"] = [{"pid": 7, "name": "ollama", "in_container": True, "in_docker": in_docker}]

    for result in (first_run(host), rerun(host)):
        named = [each["evidence"] for each in result["findings"] if each["code"] == "isolation-needs-consent"]
        assert (config(result) == CLOSED) is closes
        assert named == ([] if closes else [["ollama (pid 7) in Docker on gpu-1"]])


@pytest.mark.parametrize(
    ("cgroups", "expected"),
    [
        ("0::/system.slice/docker-{id}.scope", True),
        ("5:devices:/docker/{id}\n0::/system.slice/containerd.service", True),
        ("0::/kubepods.slice/kubepods-pod1.slice/docker-{id}.scope", False),
        ("0::/machine.slice/libpod-{id}.scope/container", False),
        ("0::/system.slice/docker.service", False),
    ],
)
def test_dockers_containers_are_told_from_pods(cgroups, expected):
    assert processes.is_dockers(cgroups.format(id="0f" * 32)) is expected


def test_an_inventory_without_the_gpu_nodes_gives_no_consent():
    server = Member("server", settings.defaults(), None, is_node_only=True)
    nodes = [node("server"), serving(bare())]

    result = rerun(server, is_operators=True, nodes=nodes, dependent_pods=[NOTEBOOK])

    assert rules.ACCEPTS_VARIABLE not in env(result, "toolkit")
    assert "isolation-needs-consent" in codes(result["findings"])


@pytest.mark.parametrize("runtime_class", ["gvisor", None])
def test_a_pod_under_another_handler_holds_nothing_up(runtime_class):
    assert config(rerun(open_host(), dependent_pods=[{**NOTEBOOK, "runtime_class": runtime_class}])) == CLOSED


def test_a_pod_on_a_closed_node_doesnt_keep_a_joining_one_open():
    result = rerun(open_host(ISOLATED), open_host(name="gpu-2"), dependent_pods=[NOTEBOOK])

    assert (config(result), config(result, "gpu-2")) == ({}, CLOSED)


def test_without_cdi_the_plugin_switches_first_while_pods_have_gpus_by_the_variable():
    result = rerun(open_host(), cdi=False, dependent_pods=[{**NOTEBOOK, "reason": "allocation"}])

    assert (config(result), env(result, "devicePlugin")) == (WITH_MOUNTS, BY_MOUNTS)


@pytest.mark.parametrize(
    "result",
    [
        rerun(open_host(), cdi=False, skipped=["operator"]),
        rerun(open_host(), cdi=False, skipped=["toolkit"]),
        rerun(open_host(), cdi=False, parts=["operator"]),
        rerun(open_host(), cdi=False, nodes=[serving(open_host()), serving(open_host(name="other"))]),
        rerun(open_host(), open_host(loaded("570.86.15"), name="refused"), cdi=False),
        rerun(open_host(), cdi=False, is_upgrade=True),
    ],
    ids=["no operator", "no toolkit", "the role alone", "a node outside the run", "a refused host", "an upgrade"],
)
def test_without_cdi_neither_half_is_done_where_the_other_cant_be(result):
    assert config(result) == {}
    assert not (result["cluster"] and env(result, "devicePlugin"))


def test_a_host_is_opened_again_if_the_plugin_cant_follow():
    nodes = [serving(open_host()), serving(open_host(name="other"))]

    assert config(rerun(open_host(ISOLATED), cdi=False, nodes=nodes)) == {ACCEPTS_VARIABLE: True}


@pytest.mark.parametrize(
    "values",
    [
        {"devicePlugin": {"enabled": False}},
        {"devicePlugin": {"env": [{"name": rules.STRATEGY, "value": "envvar"}]}},
    ],
)
def test_a_plugin_that_may_need_the_variable_keeps_it(values):
    result = first_run(open_host(gpu_operator_values=values))

    assert (config(result), codes(result["findings"])) == ({}, ["gpus-exposed-to-all-pods"])


def test_false_opens_a_closed_host():
    assert config(rerun(open_host(ISOLATED, **{SETTING: False}))) == {ACCEPTS_VARIABLE: True}


def test_hosts_cant_disagree_about_the_operators_toolkit():
    assert refusals(first_run(bare(**{SETTING: True}), bare("gpu-2", **{SETTING: False}))) == ["setting-invalid"]


@pytest.mark.parametrize("is_operators", [False, True])
def test_someone_elses_install_gets_a_finding_and_no_change(is_operators):
    result = rerun(bare() if is_operators else open_host(), is_operators=is_operators, values={})

    assert (config(result), helm_of(result)) == ({}, None)
    assert codes(result["findings"]) == ["gpus-exposed-to-all-pods"]


@pytest.mark.parametrize(
    ("toolkit_spec", "is_open"),
    [({}, True), ({"enabled": False}, False), ({"env": [{"name": rules.ACCEPTS_VARIABLE, "value": "false"}]}, False)],
)
def test_the_doctor_finds_an_operators_toolkit_open(toolkit_spec, is_open):
    assert codes(rules.of_policy({"spec": {"toolkit": toolkit_spec}})) == ["gpus-exposed-to-all-pods"] * is_open


def pod(*containers, created="2026-02", **spec):
    metadata = {"name": "a", "namespace": "team", "creationTimestamp": created}
    return {"metadata": metadata, "spec": {"nodeName": "gpu-1", "containers": list(containers), **spec}}


def sets(value, name="NVIDIA_VISIBLE_DEVICES"):
    return {"env": [{"name": name, "value": value}]}


WITH_GPU = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}


@pytest.mark.parametrize(
    ("running", "strategy", "reason"),
    [
        (pod({}), "cdi-cri", None),
        (pod(sets("all")), "cdi-cri", "variable"),
        (pod({}, runtimeClassName="nvidia"), "cdi-cri", "class"),
        (pod(sets("void"), runtimeClassName="nvidia"), "cdi-cri", None),
        (pod({**sets("all"), "securityContext": {"privileged": True}}), "cdi-cri", None),
        (pod({**sets("all"), "securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}), "cdi-cri", None),
        (pod(WITH_GPU, {}, runtimeClassName="nvidia"), "cdi-cri", None),
        (pod(WITH_GPU), "envvar", "allocation"),
        (pod(WITH_GPU), "volume-mounts", "allocation"),
        (pod(WITH_GPU, created="2026-04"), "volume-mounts", None),
    ],
)
def test_which_pods_rely_on_the_variable(running, strategy, reason):
    plugin = pod(sets(strategy, rules.STRATEGY), created="2026-03")
    plugin["spec"]["containers"][0]["name"] = "nvidia-device-plugin"
    plugin["metadata"]["namespace"] = "gpus"

    for pods in ([running, plugin], [plugin, running]):
        assert [found["reason"] for found in dependent_pods(pods, "gpus")] == ([reason] if reason else [])


def test_a_device_plugin_in_another_namespace_says_nothing_of_a_pods_allocation():
    plugin = pod({"name": "nvidia-device-plugin", **sets("cdi-cri", rules.STRATEGY)})

    assert [found["reason"] for found in dependent_pods([plugin, pod(WITH_GPU)], "gpus")] == ["allocation"]


@pytest.mark.parametrize(
    ("host", "toolkit_spec"),
    [(open_host(ISOLATED), {"enabled": False}), (bare(), sets("false", rules.ACCEPTS_VARIABLE))],
)
def test_a_closed_clusters_pods_arent_listed(host, toolkit_spec):
    no_api = None

    assert read(no_api, {"may_isolate": owners_to_isolate([host])}, {"spec": {"toolkit": toolkit_spec}}, "") == []
