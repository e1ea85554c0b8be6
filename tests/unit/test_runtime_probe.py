"""Telling a host's distribution, and what earlier attempts have left on it."""

import time

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.system import Output, System
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.probe import kubernetes, node_services
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.runtime import (
    containerd,
    cri,
    crio,
    daemon,
    damage,
    docker,
    dump,
    operations,
    shims,
)
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.runtime.place import locate
from ansible_collections.gpuready.nvidia.plugins.module_utils._nvidia import distributions

from support.hosts import Link, probe, write_tree
from support.plans import runtime

UP, FAILED = {"ActiveState": "active"}, {"ActiveState": "failed", "UnitFileState": "enabled"}
OFF = {"ActiveState": "inactive"}
K3S_FOLDER = "var/lib/rancher/k3s/agent/etc/containerd"
HANDLER = '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes."nvidia"]\n'


def started(command):
    return {**UP, "ExecStart": f"{{ path=x ; argv[]={command} ; ignore_errors=no }}"}


@pytest.mark.parametrize(
    ("units", "name"),
    [
        ({"k3s-agent": UP, "containerd": UP, "docker": UP}, "k3s"),
        ({"rke2-server": UP, "k3s": OFF}, "rke2"),
        ({"rke2-agent": FAILED, "containerd": UP, "docker": UP}, "rke2"),
        ({"k3s": FAILED, "containerd": UP, "kubelet": UP}, "containerd"),
        ({"snap.microk8s.daemon-containerd": UP, "containerd": UP}, "microk8s"),
        ({"k3s-node": started("/usr/local/bin/k3s agent"), "containerd": UP}, "k3s"),
        ({"k0sworker": UP}, "k0s"),
        ({"snap.k8s.containerd": UP}, "canonical"),
        ({"nodeadm-config": OFF, "containerd": UP, "kubelet": UP}, "eks"),
        ({"crio": UP, "containerd": UP, "kubelet": UP}, "crio"),
        (
            {
                "crio": UP,
                "containerd": UP,
                "kubelet": started("kubelet --container-runtime-endpoint=unix:///run/containerd/containerd.sock"),
            },
            "containerd",
        ),
        ({"docker": UP, "containerd": UP, "kubelet": OFF}, "containerd"),
        (
            {
                "docker": UP,
                "containerd": UP,
                "kubelet": started("kubelet --container-runtime-endpoint unix:///run/cri-dockerd.sock"),
            },
            "docker",
        ),
        ({"docker": UP, "containerd": UP}, "docker"),
        ({"containerd": UP}, "containerd"),
    ],
)
def test_which_distribution_serves_the_host(tmp_path, units, name):
    assert kubernetes.detect(System(tmp_path), units).name == name


@pytest.mark.parametrize(
    ("name", "unit", "files", "expected"),
    [
        ("k3s", started("k3s server -d /srv/k"), {}, "/srv/k/data/current/bin/containerd"),
        (
            "k3s",
            {**UP, "MainPID": "7"},
            {"proc/7/exe": Link("/srv/k/data/1f3a/bin/k3s")},
            "/srv/k/data/current/bin/containerd",
        ),
        ("rke2", UP, {"etc/rancher/rke2/config.yaml.d/50.yaml": '{"data-dir": "/srv/r/"}'}, "/srv/r/bin/containerd"),
        (
            "rke2",
            UP,
            {"etc/rancher/rke2/config.yaml": "# data-dir: /no\r\ntoken: x\r\n"},
            "/var/lib/rancher/rke2/bin/containerd",
        ),
        ("rke2", started("rke2 server --config /r.yaml"), {"r.yaml": "data-dir: /srv/r"}, "/srv/r/bin/containerd"),
        ("k0s", started("k0s worker --data-dir=/srv/0"), {}, "/srv/0/bin/containerd"),
    ],
)
def test_a_moved_data_directory_is_followed_and_dockers_containerd_isnt(tmp_path, name, unit, files, expected):
    system, known = System(write_tree(tmp_path, {"usr/bin/containerd": ""}, files)), distributions.DISTRIBUTIONS[name]

    assert locate(system, known, {known.units[0]: unit})["executable"] == expected


@pytest.mark.parametrize(
    ("name", "unit", "state"),
    [
        ("k0s", UP, "run/k0s/containerd"),
        ("microk8s", UP, "var/snap/microk8s/common/run/containerd"),
        ("microk8s", started("containerd --state /srv/state --address /srv/c.sock"), "srv/state"),
        ("docker", UP, "run/containerd"),
    ],
)
def test_running_containers_are_found_in_the_daemons_state_folder(tmp_path, name, unit, state):
    note = {f"{state}/io.containerd.runtime.v2.task/k8s.io/1f/runtime": "/usr/bin/nvidia-container-runtime"}
    system, known = System(write_tree(tmp_path, note)), distributions.DISTRIBUTIONS[name]

    place = locate(system, known, {known.units[0]: unit})

    assert shims.started_by(system, place["state"], "/usr/bin/nvidia-container-runtime") == 1


@pytest.mark.parametrize(
    ("table", "switch", "handler", "has_cdi"),
    [
        (dump.CRI_V2, None, {}, False),
        (dump.CRI_V2, False, {"sandboxMode": "podsandbox"}, False),
        (dump.CRI_V3, False, {"sandboxer": "podsandbox"}, False),
        (dump.CRI_V3, True, {"sandboxer": "podsandbox"}, True),
        (dump.CRI_V3, None, {"sandboxer": "podsandbox"}, True),
    ],
    ids=["1.6", "1.7", "2.3 off", "2.3", "2.4"],
)
def test_cdi_is_on_where_containerd_no_longer_has_a_switch_for_it(table, switch, handler, has_cdi):
    dumped = {("plugins", table, "containerd", "default_runtime_name"): "runc"}
    dumped |= {} if switch is None else {("plugins", table, "enable_cdi"): switch}
    status = {"containerd": {"runtimes": {"runc": handler}}, **({} if switch is None else {"enableCDI": switch})}

    assert (dump.runtimes(dumped)["cdi"], cri.runtimes(status)["cdi"]) == (has_cdi, has_cdi)


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("", "handler"),
        ("# version = 2\n[plugins.cri]\n", "version"),
        ("version = 2\n[plugins.x.cni]\n", "handler"),
        ("version = 2\n[plugins.x.containerd.runtimes.runc.options]\nSystemdCgroup = true\n", "runtime_type"),
        ("version = 2\n[plugins.x.containerd.runtimes.runc]\n  runtime_type = 'io.containerd.runc.v2'\n", None),
    ],
)
def test_what_a_root_config_leaves_to_the_defaults(text, gap):
    assert damage.root_gap(text) == gap


def test_k0s_merges_no_drop_in_once_the_user_has_taken_its_file_over(tmp_path):
    system = System(write_tree(tmp_path, {"etc/k0s/containerd.toml": "version = 2\n"}))

    assert locate(system, distributions.K0S, {"k0sworker": UP})["method"] == "edit"


@pytest.mark.parametrize(
    ("name", "unit", "files", "is_admin"),
    [
        ("k3s", "k3s", {"etc/rancher/k3s/k3s.yaml": ""}, True),
        ("k3s", "k3s-agent", {"etc/rancher/k3s/k3s.yaml": ""}, False),
        (
            "microk8s",
            "",
            {
                "var/snap/microk8s/current/credentials/client.config": "",
                "var/snap/microk8s/current/var/lock/clustered.lock": "",
            },
            False,
        ),
    ],
)
def test_a_workers_leftover_kubeconfig_isnt_an_admins(tmp_path, name, unit, files, is_admin):
    found = kubernetes.kubernetes(System(write_tree(tmp_path, files)), {unit: UP}, distributions.DISTRIBUTIONS[name])

    assert bool(found["admin_kubeconfig"]) is is_admin


@pytest.mark.parametrize(
    ("kubelet", "engine", "labels", "name"),
    [
        ("v1.33.4+k3s1", "containerd://2.0.5-k3s2", {}, "k3s"),
        ("v1.33.4+rke2r1", "containerd://2.0.5-k3s2", {}, "rke2"),
        ("v1.33.4+k0s", "containerd://1.7.28", {}, "k0s"),
        ("v1.33.4", "containerd://1.7.27", {"microk8s.io/cluster": "true"}, "microk8s"),
        ("v1.33.4", "containerd://1.7.27", {"k8sd.io/role": "worker"}, "canonical"),
        ("v1.33.4-eks-99d6cc0", "containerd://1.7.27", {}, "eks"),
        ("v1.33.4", "cri-o://1.33.3", {}, "crio"),
        ("v1.33.4", "docker://28.1.1", {}, "docker"),
        ("v1.33.4", "other://1", {}, None),
    ],
)
def test_a_nodes_distribution(kubelet, engine, labels, name):
    assert distributions.of_node({"kubeletVersion": kubelet, "containerRuntimeVersion": engine}, labels) == name


@pytest.mark.parametrize(
    ("release", "image", "name"),
    [
        ("ID=talos", "Talos (v1.11.2)", "talos"),
        ("ID=bottlerocket", "Bottlerocket OS 1.47.0 (aws-k8s-1.33-nvidia)", "bottlerocket"),
        ("ID=cos", "Container-Optimized OS from Google", "cos"),
        ('ID="rhel"\nVARIANT_ID=coreos', "Red Hat Enterprise Linux CoreOS 9.6", "rhcos"),
        ('ID="rhel"', "Red Hat Enterprise Linux 9.6 (Plow)", None),
    ],
)
def test_systems_that_arent_to_be_touched(release, image, name):
    assert probe({"etc/os-release": release})["machine"]["immutable"] == name
    assert distributions.immutable_of_node({"osImage": image}) == name


@pytest.mark.parametrize(
    ("files", "major", "kinds"),
    [
        ({"config.toml.tmpl": "version = 2\n"}, 2, ["static-template"]),
        ({"config.toml.tmpl": '{{ template "base" . }}\n[x]\n'}, 1, []),
        ({"config.toml.tmpl": f'{{{{ template "base" . }}}}\n{HANDLER}'}, 1, ["doubling-template"]),
        ({"config.toml.tmpl": 'root = "{{ .NodeConfig.Containerd.Root }}"\n'}, 1, ["blind-template"]),
        ({"config-v3.toml.tmpl": '{{ template "base" . }}', "config.toml.tmpl": ""}, 2, []),
        ({"config-v3.toml.tmpl": ""}, 1, []),
        (
            {"config.toml": "version = 2\nimports = [\n  'd/*.toml',\n]\n", "d/a.toml": "version = 3\n"},
            2,
            ["newer-drop-in"],
        ),
        ({"config.toml": "version = 3\nimports = ['d/*.toml']\n", "d/a.toml": "[t]\nversion = 4\n"}, 2, []),
        ({"config.toml": "version = 2\n# imports = ['d/*.toml']\n", "d/a.toml": "version = 3\n"}, 2, []),
    ],
)
def test_damage(tmp_path, files, major, kinds):
    system = System(write_tree(tmp_path, {f"{K3S_FOLDER}/{name}": text for name, text in files.items()}))

    assert [each["kind"] for each in damage.find(system, runtime(distribution="k3s"), major)] == kinds


@pytest.mark.parametrize("started_by", ["", "/usr/local/nvidia/toolkit/nvidia-container-runtime"])
def test_a_leftover_toolkit_stays_while_a_container_needs_it(tmp_path, started_by):
    files = {
        "usr/local/nvidia/toolkit/nvidia-container-runtime": "",
        "run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/1f/runtime": started_by,
    }

    (found,) = damage.find(System(write_tree(tmp_path, files)), runtime(distribution="k3s"), 2)

    assert found["is_removable"] is not bool(started_by)


@pytest.mark.parametrize(
    "said",
    [
        "containerd: failed to load TOML: /etc/c.toml: (3, 9): unclosed table key",
        'level=error msg="Failure unmarshaling TOML" column=9 error="toml: x" file=/etc/c.toml row=3\ncontainerd: failed to unmarshal TOML',
    ],
)
def test_containerds_complaint_starts_with_file_and_line(said):
    assert containerd.complaint(Output(1, "", said)).startswith("/etc/c.toml, line 3: ")


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "\ufeff{}",
        '{"runtimes": null}',
        '{\r\n\t"z": "é",\r\n\t"runtimes": {"nvidia": {"runtimeArgs": []}}\r\n}',
    ],
)
def test_daemon_json_is_merged_into(text):
    after = docker.merged(text, "nvidia", "/nv", set_as_default=False)

    assert docker.parse(after)["runtimes"]["nvidia"]["path"] == "/nv"
    assert docker.merged(after, "nvidia", "/nv", set_as_default=False) is after
    assert "z" not in (text or "") or (after.startswith('{\r\n\t"z": "é",') and "runtimeArgs" in after)


@pytest.mark.parametrize("text", ["[]", '{"a": 1, "a": 2}', '{"runtimes": []1}', '{"runtimes": {"nvidia": "x"}}'])
def test_a_daemon_json_that_a_merge_would_spoil_is_refused(text):
    with pytest.raises(ValueError, match=r"object|twice|line 1"):
        docker.parse(text)


def test_crios_handler_inherits_all_but_the_program():
    live = '[crio.runtime]\ndefault_runtime = "crun"\n[crio.runtime.runtimes.crun]\nruntime_path = "/c"\nmonitor_path = "/m"\nmonitor_env = ["A=b"]\nno_sync_log = false\n'

    written = dump.parse(crio.drop_in(dump.parse(live), "nvidia", "/nv", set_as_default=False))

    assert {path[-1]: value for path, value in written.items()} == {
        "runtime_path": "/nv",
        "runtime_type": "oci",
        "monitor_path": "/m",
        "monitor_env": ["A=b"],
    }


@pytest.mark.parametrize(("version", "kinds"), [(2, ["old-k0s-drop-in"]), (3, [])])
def test_k0s_on_containerd_2_takes_only_version_3(tmp_path, version, kinds):
    system = System(write_tree(tmp_path, {"etc/k0s/containerd.d/nvidia.toml": f"version = {version}\n"}))

    assert [each["kind"] for each in damage.find(system, runtime(distribution="k0s"), 2)] == kinds


@pytest.mark.parametrize(
    ("line", "is_routine"),
    [
        (r'level=info msg="time=\"1\" level=warning msg=\"failed to load plugin\"" component=containerd', False),
        ('level=info msg="containerd: failed to load TOML" component=containerd', False),
        ('{"level":"info","msg":"starting cri plugin","config":"password"}', True),
        ("I1225 07:00:00 kubelet.go:1] fine", True),
    ],
)
def test_which_lines_of_a_log_are_quoted(line, is_routine):
    assert daemon._is_routine(line) is is_routine


def test_a_log_drivers_token_reaches_no_diff():
    assert operations._masked('{"log-opts": {"splunk-token": "hunter2"}}') == '{"log-opts": {"splunk-token": "***"}}'


def test_a_shell_that_starts_the_daemon_names_no_config(tmp_path):
    units = {"containerd": started("/bin/sh -c exec containerd")}

    assert locate(System(tmp_path), distributions.PLAIN, units)["config"] == "/etc/containerd/config.toml"


@pytest.mark.parametrize(
    ("shown", "restarts", "uptime", "state"),
    [
        ("active", "4", 1, "activating"),
        ("active", "4", 600, "active"),
        ("active", "1", 1, "active"),
        ("active", None, 1, "active"),  # systemd before 235 doesn't count
        ("failed", "4", 1, "failed"),
    ],
)
def test_a_kubelet_between_two_crashes_isnt_active(tmp_path, monkeypatch, shown, restarts, uptime, state):
    monkeypatch.setattr(time, "monotonic", lambda: 100 + uptime)
    monkeypatch.setattr(System, "run", lambda *_, **__: None)
    unit = {"ActiveState": shown, "ExecMainStartTimestampMonotonic": "100000000"}
    unit |= {"NRestarts": restarts} if restarts else {}

    services = node_services.node_services(System(tmp_path), {"kubelet": unit}, None)

    assert services["kubelet"]["state"] == state
