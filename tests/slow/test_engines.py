"""Runtimes outside a cluster: real Docker and Podman, and the traps of CRI-O, k0s, Canonical Kubernetes and K3s."""

import json

import pytest

from lab import containerds
from lab.client import ansible, codes, module, playbook, put, reboot, sh

SCENARIO = "engines"
HOSTS = ("docker", "podman", "crio", "k0s", "canonical", "k3s")
PROGRAM = "/usr/bin/nvidia-container-runtime"
DAEMON_JSON = "/etc/docker/daemon.json"
K3S_FOLDER = "/var/lib/rancher/k3s/agent/etc/containerd"
RUN_A_CONTAINER = "docker run -d --name=old --network=none busybox sleep 9999"


def runtime(host):
    return module(host, "host_info", "--become")["runtime"]


@pytest.fixture(scope="module", autouse=True)
def first(_lab):
    # With this, Docker's containers outlive its restart. tests/slow/test_docker_host.py has a host without it.
    sh("docker", f"""sed -i '2a\\  "live-restore": true,' {DAEMON_JSON}; systemctl restart docker""")
    sh("docker", f"docker import /opt/lab/busybox.tar busybox; {RUN_A_CONTAINER}")
    return playbook("site", "--forks=6", gpuready_batch_size="100%").succeeded()


@pytest.fixture
def _on_containerd_2():
    if why_not := containerds.of_series("2")[1]:
        pytest.skip(why_not)


def test_each_is_recognised_and_a_second_run_changes_nothing(first):
    assert {host: row["RUNTIME"].replace(",", " ").split()[0] for host, row in first.table.items()} == {
        host: host for host in HOSTS
    }
    assert set(playbook("site", "--forks=6").succeeded().changed.values()) == {0}


def test_docker_gets_the_runtime_and_no_container_stops():
    listed = sh(
        "docker", "docker run --rm --network=none --runtime=nvidia -e NVIDIA_VISIBLE_DEVICES=1 busybox nvidia-smi -L"
    )

    assert listed.count("GPU ") == 1
    assert (
        sh("docker", "docker ps --format='{{.Names}}'; cat /etc/containerd/config.toml")
        == 'old\ndisabled_plugins = ["cri"]\n'
    )
    assert sh("docker", f"cat {DAEMON_JSON}").startswith('{\n  "storage-driver": "vfs",\n')


def test_every_handler_outlasts_a_reboot():
    sh("docker", "docker rm --force old")
    reboot(*HOSTS)
    sh("docker", RUN_A_CONTAINER)

    assert playbook("plan", "--forks=6").succeeded().steps == ["nothing to change"]


def test_dockers_own_validation_stops_an_edit():
    good = sh("docker", f"cat {DAEMON_JSON}")
    put("docker", DAEMON_JSON, json.dumps({**json.loads(good), "no-such-setting": 1}))

    playbook("site", "--limit=docker", nvidia_runtime_set_as_default=True).failed_with(
        "containerd-edit-rejected", "no-such-setting"
    )

    assert "default-runtime" not in sh("docker", f"cat {DAEMON_JSON}")
    put("docker", DAEMON_JSON, '{\n"debug": true,\n}')
    found = module("docker", "host_info", "--become")
    put("docker", DAEMON_JSON, good)
    assert "line 2" in found["findings"][0]["evidence"][0]


def test_podman_gets_gpus_by_cdi():
    podman = "podman --storage-driver=vfs --cgroup-manager=cgroupfs --runtime=runc"
    run = "run --rm --network=none --ulimit=host --device=nvidia.com/gpu=all busybox sh -c 'ls /dev/nvidia[0-9]'"

    assert sh("podman", f"{podman} import /opt/lab/busybox.tar busybox >&2; {podman} {run}").split() == [
        "/dev/nvidia0",
        "/dev/nvidia1",
    ]


def test_crio_gets_one_drop_in_that_inherits_and_a_runc_that_the_toolkit_can_find():
    assert runtime("crio")["loaded"]["handlers"]["nvidia"] == PROGRAM
    assert sh("crio", "ls -A /etc/crio/crio.conf.d").split() == ["10-crio.conf", "99-nvidia.gpuready.conf"]
    assert 'runtimes = ["/usr/libexec/crio/runc"]' in sh("crio", "cat /etc/nvidia-container-runtime/config.toml")


def test_a_handler_that_crio_drops_is_a_failure_and_is_taken_back():
    sh("crio", "mv /etc/crio/crio.conf.d/99-* /root; systemctl restart crio; mv /usr/bin/conmon /root")
    desired = {"handler": "nvidia", "runtime_path": PROGRAM, "present": True}

    options = json.dumps({"operation": "configure", "desired": desired, "timeout": 2})

    ran = ansible("ansible", "crio", "--become", "-m", "gpuready.nvidia._runtime", "-a", options)

    ran.failed_with("error containerd-restart-failed", "Runtime handler nvidia is being ignored")
    assert sh("crio", "ls -A /etc/crio/crio.conf.d") == "10-crio.conf\n"
    sh("crio", "mv /root/conmon /usr/bin; mv /root/99-* /etc/crio/crio.conf.d; systemctl restart crio")


@pytest.mark.usefixtures("_on_containerd_2")
@pytest.mark.parametrize(
    ("host", "drop_in", "version"),
    [
        ("k0s", "/etc/k0s/containerd.d", 3),
        ("canonical", "/etc/containerd/conf.d", 2),
    ],
)
def test_on_containerd_2_a_drop_in_has_its_roots_version(host, drop_in, version):
    assert f"\nversion = {version}\n" in sh(host, f"cat {drop_in}/nvidia.toml")
    assert runtime(host)["loaded"]["handlers"] == {"runc": "", "nvidia": PROGRAM}


def test_a_drop_in_newer_than_its_root_is_removed_with_consent():
    theirs = 'version = 4\n[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.nvidia]\nruntime_type = "io.containerd.runc.v2"\n'
    put("canonical", "/etc/containerd/conf.d/99-nvidia.toml", theirs)
    sh("canonical", "systemctl restart snap.k8s.containerd || true")
    assert "containerd-config-version" in codes(module("canonical", "host_info", "--become"))

    playbook("site", "--limit=canonical", gpuready_allow_runtime_repair=True).succeeded()

    found = module("canonical", "host_info", "--become")
    assert (found["findings"], found["runtime"]["loaded"]["handlers"]["nvidia"]) == ([], PROGRAM)


def test_k3s_takes_its_default_from_its_own_settings():
    assert module("k3s", "containerd_runtime", "--become", set_as_default=True)["restarted"]
    assert runtime("k3s")["loaded"]["default"] == "nvidia"

    assert module("k3s", "containerd_runtime", "--become", state="absent")["restarted"]
    assert runtime("k3s")["loaded"]["default"] == "runc"


def test_a_repair_that_k3s_doesnt_survive_is_taken_back():
    sh("k3s", f"cp {K3S_FOLDER}/config.toml {K3S_FOLDER}/config.toml.tmpl")
    refuses = f"[Service]\nExecStartPre=/bin/sh -c '[ -e {K3S_FOLDER}/config.toml.tmpl ] || ! echo no template'\n"
    put("k3s", "/etc/systemd/system/k3s-agent.service.d/refuse.conf", refuses)
    sh("k3s", "systemctl daemon-reload")

    ran = playbook("site", "--limit=k3s", gpuready_allow_runtime_repair=True)

    ran.failed_with("no template", "The old state is back, and k3s-agent runs on it")
    sh("k3s", f"rm -r {K3S_FOLDER}/config.toml.tmpl /etc/systemd/system/k3s-agent.service.d; systemctl daemon-reload")


def test_the_module_names_a_leftover_toolkit_that_hides_the_packaged_one():
    sh("k3s", f"install -D {PROGRAM} /usr/local/nvidia/toolkit/nvidia-container-runtime")

    result = module("k3s", "containerd_runtime", "--become")

    assert codes(result) == ["stale-runtime-binary"]
    assert [each["kind"] for each in runtime("k3s")["damage"]] == ["operators-toolkit"]
    sh("k3s", "rm -r /usr/local/nvidia; systemctl reset-failed; systemctl restart k3s-agent")
