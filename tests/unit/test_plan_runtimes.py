"""What is planned for each distribution: on its hosts, and for the operator's toolkit."""

from dataclasses import replace

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.codes import Code
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import error
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.rollout import batches

from support.hosts import WORKING, codes, dpkg, pci, toolkit
from support.plans import OUR_VALUES, READY, STOCK, cluster, converged, member, node, operator, plan, release, runtime
from support.steps import created, helm_of

REPAIR = {"gpuready_allow_runtime_repair": True}
PACKAGED = READY["handlers"]["nvidia"]
UBUNTU = {
    "etc/os-release": 'ID=ubuntu\nVERSION_ID="24.04"\n',
    "proc/sys/kernel/arch": "x86_64",
    "proc/sys/kernel/osrelease": "6.8.0-1-generic",
    **dpkg(),
}
K3S_SOCKET = {"CONTAINERD_SOCKET": "/run/k3s/containerd/containerd.sock"}
K3S_BESIDE_DOCKER = {
    **K3S_SOCKET,
    "CONTAINERD_CONFIG": "/run/gpuready/containerd.toml",
    "RUNTIME_DROP_IN_CONFIG": "/run/gpuready/containerd.d/nvidia.toml",
}
MICROK8S = {
    "CONTAINERD_SOCKET": "/var/snap/microk8s/common/run/containerd.sock",
    "CONTAINERD_CONFIG": "/var/snap/microk8s/current/args/containerd-template.toml",
}
K0S = {"CONTAINERD_SOCKET": "/run/k0s/containerd.sock", "CONTAINERD_CONFIG": "/etc/k0s/containerd.d/nvidia.toml"}
K0S_DROP_IN = {**K0S, "RUNTIME_DROP_IN_CONFIG": K0S["CONTAINERD_CONFIG"]}


def on(distribution, runtimes=STOCK, given=None, **changes):
    return converged(runtime=runtime(runtimes, distribution, **{"discoverable": PACKAGED, **changes}), given=given)


def node_of(host, **changes):
    found = host.snapshot["runtime"]
    engine = {"crio": "cri-o"}.get(found["engine"], found["engine"])
    return node(
        host.name, **{"runtime": f"{engine}://{found['version']}", "distribution": found["distribution"], **changes}
    )


def in_cluster(*hosts, **facts):
    return plan(*hosts, cluster=cluster(*map(node_of, hosts)), **facts)


def steps(result):
    return result["hosts"]["gpu-1"]["steps"]


def damaged(kind, is_removable=True):
    return [{"kind": kind, "path": "/left", "is_removable": is_removable, "detail": ""}]


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        (on("k3s"), ["restart k3s-agent, which then finds the nvidia handler"]),
        (
            on("microk8s", version="1.6.36"),
            [
                "add the nvidia handler to /var/snap/microk8s/current/args/containerd-template.toml",
                "restart snap.microk8s.daemon-containerd",
            ],
        ),
        (
            on("k0s"),
            [
                "add the nvidia handler to /etc/k0s/containerd.d/nvidia.toml",
                "switch CDI on in containerd",
                "let k0s restart its containerd",
            ],
        ),
        (
            on("crio", version="1.33.1"),
            ["add the nvidia handler to /etc/crio/crio.conf.d/99-nvidia.gpuready.conf", "restart crio"],
        ),
        (on("crio", READY, version="1.30.1", loaded=STOCK), ["restart crio, which runs on an older config"]),
        (on("docker", version="28.1.1"), ["add the nvidia handler to /etc/docker/daemon.json", "reload docker"]),
        (on("podman", None, version="5.4.2"), []),
        (
            on("containerd", None, version="2.1.4"),
            [
                "switch CRI on in containerd",
                "add the nvidia handler to /etc/containerd/config.toml",
                "restart containerd",
            ],
        ),
        (
            on("containerd", READY, cgroup_drivers={"runc": "systemd", "nvidia": "cgroupfs"}),
            ["give the nvidia handler the default one's cgroup driver", "restart containerd"],
        ),
        (on("containerd", READY, loaded={**READY, "handlers": {**READY["handlers"], "other": ""}}), []),
    ],
)
def test_each_is_configured_in_its_own_way(host, expected):
    assert steps(plan(host)) == expected


@pytest.mark.parametrize(
    ("host", "changes", "cdi"),
    [
        (on("k3s"), {}, False),
        (on("rke2", {**STOCK, "cdi": True}, version="2.1.4"), {}, True),
        (on("microk8s"), {}, True),
        (on("eks"), {"kubelet_version": "v1.31.9-eks-1"}, False),
        (on("eks"), {"kubelet_version": "v1.33.4-eks-1"}, True),
        (on("crio", {**STOCK, "cdi": True}, version="1.33.1"), {}, True),
        (on("docker", version="28.1.1"), {}, False),
    ],
)
def test_cdi_is_on_where_it_lasts(host, changes, cdi):
    result = plan(host, cluster=cluster(node_of(host, **changes)))

    assert helm_of(result)["release_values"]["cdi"] == {"enabled": cdi}


def test_nvidia_is_the_default_only_where_nothing_else_works_and_the_plan_says_so():
    assert (
        "make nvidia the default handler, as the operator's pods can't get GPUs otherwise on Docker without CDI"
        in steps(in_cluster(on("docker")))
    )
    assert not [step for step in steps(in_cluster(on("k3s"))) if "default" in step]


def test_eks_is_told_what_its_next_boot_does():
    assert "containerd-config-overwritten" in codes(in_cluster(on("eks"))["findings"])


def test_a_runtime_class_that_exists_is_left_and_its_handler_is_the_one_provided():
    stock = {**STOCK, "cdi": True, "handlers": {"runc": "", "nvidia-container-runtime": "nvidia-container-runtime"}}
    host, theirs = on("microk8s", stock), operator(runtime_class="gpu")
    seen = cluster(node_of(host), operator=theirs, runtime_classes={"gpu": "nvidia-container-runtime"})

    result = plan(host, cluster=seen, release=release())

    assert (steps(result), created(result)) == ([], [])


@pytest.mark.parametrize(
    ("facts", "code"),
    [
        ({"distribution": "k3s", "damage": damaged("static-template")}, "containerd-template-clobbered"),
        ({"distribution": "k3s", "damage": damaged("operators-toolkit")}, "stale-runtime-binary"),
        (
            {"distribution": "containerd", "runtimes": None, "config_error": "x", "damage": damaged("newer-drop-in")},
            "containerd-config-version",
        ),
        (
            {
                "distribution": "containerd",
                "runtimes": {**READY, "handlers": {"nvidia": "/gone/nvidia-container-runtime"}},
                "programs": {"nvidia": False},
            },
            "stale-runtime-binary",
        ),
        (
            {
                "distribution": "containerd",
                "runtimes": {**READY, "handlers": {"nvidia": "/usr/local/nvidia/toolkit/nvidia-container-runtime"}},
            },
            "stale-runtime-binary",
        ),
    ],
)
def test_damage_is_mended_only_with_consent(facts, code):
    refused, fixed = in_cluster(on(**facts)), in_cluster(on(**facts, given=REPAIR))

    assert refused["hosts"]["gpu-1"]["refusals"] == [code]
    assert "gpuready_allow_runtime_repair" in refused["findings"][-1]["remedy"]
    assert (fixed["hosts"]["gpu-1"]["refusals"], "runtime" in fixed["hosts"]["gpu-1"]["work"]) == ([], True)


def test_damage_that_does_no_harm_yet_is_a_warning_and_what_isnt_ours_to_remove_stays():
    works = plan(on("k3s", READY, damage=damaged("static-template")))
    theirs = plan(on("k3s", damage=damaged("doubling-template", is_removable=False), given=REPAIR))

    assert (steps(works), works["findings"][-1]["severity"]) == ([], "warning")
    assert theirs["hosts"]["gpu-1"]["refusals"] == ["containerd-template-clobbered"]


def test_a_repair_keeps_nvidia_as_the_default():
    host = on("containerd", {**READY, "default": "nvidia"}, REPAIR, damage=damaged("newer-drop-in"))

    assert "make nvidia the default handler, as it was before the repair" in steps(plan(host))


def test_the_node_and_the_host_must_agree_unless_the_user_decides():
    seen = cluster(node(runtime="cri-o://1.33.1", distribution="crio"))

    assert plan(on("containerd"), cluster=seen)["hosts"]["gpu-1"]["refusals"] == ["runtime-ambiguous"]
    assert (
        plan(on("containerd", given={"gpuready_distribution": "containerd"}), cluster=seen)["hosts"]["gpu-1"][
            "refusals"
        ]
        == []
    )


def test_an_immutable_host_is_never_changed():
    cos = {"etc/os-release": "ID=cos\n"}
    talos = replace(
        member(name="talos-1"), snapshot=None, findings=[error(Code.HOST_UNREACHABLE, "", cause="", remedy="")]
    )
    ready = member(WORKING, toolkit(), cos, name="ready", runtime=runtime(READY))

    hosts = plan(
        member(WORKING, cos), talos, ready, cluster=cluster(node(), node("ready"), node("talos-1", immutable="talos"))
    )["hosts"]

    assert [(each["refusals"], each["steps"]) for each in hosts.values()] == [(["host-immutable"], [])] * 2 + [([], [])]


def bare(distribution="containerd", name="gpu-1", given=None, device="2330", **changes):
    return member(UBUNTU, pci(device), name=name, given=given, runtime=runtime(STOCK, distribution, **changes))


def toolkit_env(result):
    """Without the variables of isolation."""
    env = helm_of(result)["release_values"]["toolkit"].get("env", [])
    return {each["name"]: each["value"] for each in env if not each["name"].startswith("ACCEPT_")}


@pytest.mark.parametrize(
    ("distribution", "version", "changes", "env"),
    [
        ("containerd", "v26.7.0", {}, {}),
        ("containerd", "v26.7.0", {"version": "2.1.4"}, {"RUNTIME_CONFIG_SOURCE": "file"}),
        ("containerd", "v25.3.4", {"version": "2.1.4"}, {}),
        ("canonical", "v26.7.0", {"socket": "/o/c.sock"}, {"CONTAINERD_SOCKET": "/o/c.sock"}),
        ("k3s", "v24.9.2", {}, K3S_SOCKET),
        ("rke2", "v26.7.0", {}, K3S_SOCKET),
        ("rke2", "v26.7.0", {"has_rival": True}, K3S_BESIDE_DOCKER),
        ("microk8s", "v25.3.4", {"config": "/var/snap/microk8s/8511/args/containerd.toml"}, MICROK8S),
        (
            "microk8s",
            "v25.10.1",
            {},
            {**MICROK8S, "RUNTIME_CONFIG_SOURCE": "file=/var/snap/microk8s/current/args/containerd.toml"},
        ),
        ("k0s", "v25.3.4", {}, K0S),
        ("k0s", "v26.7.0", {}, {**K0S_DROP_IN, "CONTAINERD_CONFIG": "/run/k0s/containerd-cri.toml"}),
        (
            "k0s",
            "v26.7.0",
            {"version": "2.2.1"},
            {
                **K0S_DROP_IN,
                "CONTAINERD_CONFIG": "/run/gpuready/containerd.toml",
                "RUNTIME_CONFIG_SOURCE": "file=/etc/k0s/containerd.toml",
            },
        ),
        ("crio", "v26.7.0", {"version": "1.33.1"}, {}),
    ],
)
def test_the_operators_toolkit_is_told_where_the_runtime_is(distribution, version, changes, env):
    result = in_cluster(bare(distribution, given={"gpu_operator_version": version}, **changes))

    assert (steps(result), toolkit_env(result)) == ([], env)


@pytest.mark.parametrize(
    ("hosts", "code"),
    [
        ([bare("k3s"), bare("k0s", "gpu-2")], "containerd-paths-wrong"),
        ([bare("k3s", given={"gpu_operator_version": "v24.9.0"})], "runtime-unsupported"),
        ([bare(version="2.0.5", given={"gpu_operator_version": "v24.9.1"})], "runtime-unsupported"),
        ([bare("k0s", version="2.2.1", given={"gpu_operator_version": "v25.3.4"})], "runtime-unsupported"),
        (
            [
                bare(
                    "k3s",
                    given={
                        "gpu_operator_values": {"toolkit": {"env": [{"name": "CONTAINERD_SOCKET", "value": "/run/x"}]}}
                    },
                )
            ],
            "containerd-paths-wrong",
        ),
    ],
)
def test_an_operators_toolkit_that_would_break_a_node_is_refused(hosts, code):
    result = in_cluster(*hosts)

    assert (result["refused"], codes(result["findings"])[0]) == (True, code)


def test_the_users_env_is_merged_by_name_and_a_running_toolkit_keeps_its_paths():
    own = {"gpu_operator_values": {"toolkit": {"env": [{"name": "MINE", "value": "1"}]}}}
    first = in_cluster(bare("k3s", given=own))
    values = helm_of(first)["release_values"]
    host, existing = bare("k3s", given=own, has_rival=True), operator(driver=True, toolkit=True, cdi=False)

    assert toolkit_env(first) == {**K3S_SOCKET, "MINE": "1"}
    assert helm_of(plan(host, cluster=cluster(node_of(host), operator=existing), release=release(values))) is None


def test_someone_elses_toolkit_that_looks_at_the_wrong_socket_is_named():
    host = bare("rke2")

    result = plan(
        host, cluster=cluster(node_of(host), operator=operator(driver=True, toolkit=True)), release=release({})
    )

    assert codes(result["findings"])[0] == "containerd-paths-wrong"


@pytest.mark.parametrize(
    "result",
    [
        in_cluster(bare(), is_partial=True),
        in_cluster(bare(device="1db4")),
        in_cluster(bare(given={"nvidia_driver_branch": "580"})),
        in_cluster(bare(given={"gpuready_toolkit_owner": "host"})),
    ],
    ids=["--limit", "an old GPU", "a branch is named", "asked"],
)
def test_a_new_operator_supplies_no_driver_where_that_could_go_wrong(result):
    assert helm_of(result)["release_values"] == OUR_VALUES
    assert "driver" in result["hosts"]["gpu-1"]["work"]


@pytest.mark.parametrize(("size", "expected"), [("50%", "a bc d x y"), ("1%", "a b c d x y"), ("9", "a bcd x y")])
def test_a_canary_then_batches_then_each_server_alone(size, expected):
    assert batches(list("abcd"), list("xy"), size) == [list(each) for each in expected.split()]


def test_no_daemon_is_restarted_over_a_newer_drop_in():
    left, stale = ({"damage": damaged("newer-drop-in"), "loaded": each} for each in (READY, STOCK))

    assert plan(on("containerd", READY, **left))["hosts"]["gpu-1"]["refusals"] == []
    assert plan(on("containerd", READY, **stale))["hosts"]["gpu-1"]["refusals"] == ["containerd-config-version"]


def test_a_working_operators_drop_in_is_never_removed():
    host = on("containerd", READY, REPAIR, damage=damaged("newer-drop-in"))

    result = plan(host, cluster=cluster(node_of(host), operator=operator(toolkit=True)), release=release({}))

    assert (steps(result), "RUNTIME_CONFIG_SOURCE" in result["findings"][-1]["remedy"]) == ([], True)


def test_a_templates_own_handler_that_works_is_kept():
    assert steps(plan(on("k3s", {**READY, "handlers": {"nvidia": "nvidia-container-runtime"}}))) == []


def test_a_strict_snap_is_refused():
    assert plan(on("microk8s", is_confined=True))["hosts"]["gpu-1"]["refusals"] == ["runtime-unsupported"]


def test_an_old_toolkit_isnt_let_loose_beside_another_containerd():
    assert in_cluster(bare("microk8s", given={"gpu_operator_version": "v25.3.4"}, has_rival=True))["refused"]
    assert toolkit_env(in_cluster(bare("k0s", has_rival=True)))["RUNTIME_CONFIG_SOURCE"] == "file"
