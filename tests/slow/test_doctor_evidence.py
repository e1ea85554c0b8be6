"""For each source of evidence, something is broken and the doctor names it. Where it gives a command, that mends it."""

import contextlib
import gzip
import json
import os
import re

import pytest

from lab import control, gpus, paths
from lab.client import apply, get, kubectl, playbook, sh
from lab.doctor import FOLDER, doctor, first
from lab.shell import run, wait_until
from lab.story import Story

SCENARIO = "one-node"
NODE, STACK = "gpu-1", "--namespace=gpu-operator"
MUST_GATHER = os.environ.get("GPUREADY_LAB_MUST_GATHER")
story = Story()


def paste(finding, on_the_node=False):
    """The last command of its remedy; on a node, the first."""
    commands = re.findall(r"`((?:kubectl|systemctl) [^`]+)`", finding["remedy"])
    if on_the_node:
        sh(NODE, commands[0])
    else:
        run(*control.inside("env", f"KUBECONFIG={paths.KUBECONFIG}", "sh", "-c", commands[-1]))


def await_ready():
    wait_until(lambda: doctor()["ready"], "the doctor to find no error", timeout=180)


def container(script, **limits):
    image = get("daemonset", STACK, "nvidia-operator-validator")["spec"]["template"]["spec"]["containers"][0]["image"]
    return {"name": "main", "image": image, "command": ["sh", "-c", script], "resources": {"limits": limits}}


def users_pod(name, script, gpu_count):
    spec = {"containers": [container(script, **{"nvidia.com/gpu": gpu_count})], "restartPolicy": "Never"}
    apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def stack_pod(app):
    return get("pods", STACK, f"--selector=app={app}")["items"][0]["metadata"]["name"]


@story.step
def users_pods_are_explained_and_keep_their_secrets():
    playbook("site").succeeded()
    users_pod("greedy", "true", 3)
    users_pod("old", "echo a private line; echo CUDA error: no kernel image is available for execution; exit 1", 1)
    users_pod("forgetful", "echo RuntimeError: Found no NVIDIA driver on your system; exit 1", 0)
    kubectl("wait", "--for=jsonpath={.status.phase}=Failed", "pod/old", "pod/forgetful", "--timeout=90s")
    expected = {
        "default/greedy": "workload-unschedulable",
        "default/old": "workload-image-unsuited",
        "default/forgetful": "workload-without-gpu",
    }

    live = doctor(gpu_doctor_pod="default/forgetful")
    assert b"private line" not in gzip.decompress((FOLDER / "bundle.json.gz").read_bytes())
    kubectl("cluster-info", "dump", "--all-namespaces", f"--output-directory={paths.STATE / 'dump'}")
    (paths.STATE / "stream").write_text(kubectl("cluster-info", "dump", "--all-namespaces", "--output=yaml"))
    saved = [
        doctor(gpu_doctor_from_bundle=paths.STATE / name, gpu_doctor_pod="default/forgetful")
        for name in ("dump", "stream")
    ]

    for report in (live, *saved):
        assert {one["subject"]: one["code"] for one in report["findings"] if "/" in one["subject"]} == expected
        assert report["ready"]
    assert playbook("site").succeeded().results[NODE] == "proven earlier"
    kubectl("delete", "pods", "--all")


@story.step
def a_pod_of_the_stack_that_no_stage_waits_for():
    crash = container("echo Could not read metrics file: record on line 3: wrong number of fields; exit 1")
    template = {"metadata": {"labels": {"app": "exporter"}}, "spec": {"containers": [crash]}}
    spec = {"selector": {"matchLabels": {"app": "exporter"}}, "template": template}
    apply({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "dcgm-exporter"}, "spec": spec})
    wait_until(lambda: '"exitCode": 1' in json.dumps(get("pods")), "the exporter to fail")

    assert "CSV" in first(doctor(), "dcgm-exporter-crash")["cause"]
    kubectl("delete", "daemonset", "dcgm-exporter")


@story.step
def a_ready_pod_that_has_logged_a_failure():
    plugin, line = stack_pod("nvidia-device-plugin-daemonset"), "No devices found. Waiting indefinitely."
    kubectl("exec", STACK, plugin, "--", "sh", "-c", f"echo {line} > /proc/1/fd/1")

    assert f"pod gpu-operator/{plugin}" in first(doctor(), "gpu-not-advertised")["evidence"]
    gpus.restart_plugin(NODE, offering=2)


@story.step
def the_kernels_log():
    line = "NVRM: GPU 0000:02:00.0: GPU does not have the necessary power cables connected."
    with gpus.fault(NODE, "uninitialized", 1), gpus.logged(NODE, line):
        assert "power" in first(doctor())["cause"]
    gpus.restart_plugin(NODE, offering=2)


@story.step
def a_label_a_cordon_and_a_taint_are_mended_by_their_remedies():
    for code, *breakage in (
        ("node-cordoned", "cordon", NODE),
        ("node-not-selected", "label", "--overwrite", "node", NODE, "nvidia.com/gpu.deploy.device-plugin=false"),
    ):
        kubectl(*breakage)
        paste(first(doctor(), code))
        await_ready()
        assert code not in (finding["code"] for finding in doctor()["findings"])
    kubectl("taint", "node", NODE, "team=a:NoSchedule")
    users_pod("kept-off", "true", 1)
    paste(first(doctor(), "workload-unschedulable"))
    kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/kept-off", "--timeout=90s")


@story.step
def the_journal_of_a_kubelet_that_fails_and_one_that_was_stopped():
    # It takes a while to end, so systemd calls it active for most of its crash loop.
    slow_crash = "/opt/kubernetes/bin/kubelet --config=/root/broken.yaml; sleep 8; exit 1"
    failing = f"[Service]\nExecStart=\nExecStart=/bin/sh -c '{slow_crash}'"
    sh(NODE, "echo '{' > /root/broken.yaml; mkdir -p /run/systemd/system/kubelet.service.d")
    sh(
        NODE,
        "cat > /run/systemd/system/kubelet.service.d/lab.conf; systemctl daemon-reload; systemctl restart kubelet || :",
        input=failing,
    )
    kubectl("wait", "--for=condition=Ready=Unknown", f"node/{NODE}", "--timeout=120s")
    finding = first(doctor())
    assert (finding["code"], "broken.yaml" in " ".join(finding["evidence"])) == ("node-service-failed", True)

    sh(
        NODE,
        "systemctl stop kubelet; rm /run/systemd/system/kubelet.service.d/lab.conf; systemctl daemon-reload; systemctl reset-failed",
    )
    paste(first(doctor(), "node-service-failed"), on_the_node=True)
    await_ready()


@contextlib.contextmanager
def broken_runtime():
    program = "/usr/bin/nvidia-container-runtime"
    sh(NODE, f"mv {program} /root/runtime; touch {program}; chmod +x {program}")
    try:
        kubectl("delete", "pod", STACK, "--wait=false", "--force", stack_pod("nvidia-operator-validator"))
        wait_until(lambda: "exec format error" in kubectl("get", "events", STACK), "the validator to fail")
        yield
    finally:
        sh(NODE, f"mv /root/runtime {program}")


def test_the_evidence(subtests):
    story.run(subtests)


@pytest.mark.skipif(not MUST_GATHER, reason="needs GPUREADY_LAB_MUST_GATHER")
def test_nvidias_must_gather_gives_the_live_doctors_first_cause():
    playbook("site").succeeded()
    with broken_runtime():
        live = first(doctor())
        folder = paths.STATE / "gathered"
        run(
            *control.inside("env", f"KUBECONFIG={paths.KUBECONFIG}", f"ARTIFACT_DIR={folder}", "bash", MUST_GATHER),
            timeout=300,
        )
    run("tar", "-czf", f"{folder}.tgz", "-C", paths.STATE, folder.name)

    saved = first(doctor(gpu_doctor_from_bundle=f"{folder}.tgz"))

    assert (saved["code"], saved["cause"], saved["subject"]) == ("stale-runtime-binary", live["cause"], NODE)
