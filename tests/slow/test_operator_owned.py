"""Bare RKE2 and K3s nodes, whose driver and toolkit come from the operator, after an attempt by the vendor's guide."""

import json

from lab.client import helm, helm_revisions, kubectl, module, packages, playbook, put, sh, with_helm
from lab.delegate import lend_cluster_tools
from lab.story import Story

SCENARIO = "operator-owned"
TEMPLATE = "/var/lib/rancher/rke2/agent/etc/containerd/config.toml.tmpl"
BY_THE_GUIDE = {
    "CONTAINERD_CONFIG": TEMPLATE,
    "CONTAINERD_SOCKET": "/run/k3s/containerd/containerd.sock",
    "CONTAINERD_RESTART_MODE": "systemd",
}
THROUGH_A_DELEGATE = {"gpuready_cluster_delegate": "k3s", "gpu_operator_chart": "/opt/chart"}
story = Story()


@story.step
def the_guides_values_are_refused():
    env = [{"name": name, "value": value} for name, value in BY_THE_GUIDE.items()]

    ran = playbook("site", gpu_operator_values={"toolkit": {"enabled": True, "env": env}})

    ran.failed_with("containerd-template-clobbered", "CONTAINERD_RESTART_MODE=systemd restarts the unit containerd")


@story.step
def the_template_that_they_left_needs_consent():
    put("rke2", TEMPLATE, "version = 2\n")

    playbook("plan").failed_with("containerd-template-clobbered (rke2)", "gpuready_allow_runtime_repair")


@story.step
def the_nodes_are_proven_with_no_variable_about_their_distribution():
    lend_cluster_tools("k3s")

    ran = playbook("site", gpuready_allow_runtime_repair=True, **THROUGH_A_DELEGATE).succeeded()

    assert ran.results == {"k3s": "proven", "rke2": "proven"}
    assert "changed: [rke2 -> k3s" in ran.output
    assert sh("k3s", "grep -rl client-key-data /tmp /home/ops || true") == ""
    values = json.loads(helm("get", "values", "gpu-operator", "--output=json"))
    # The hosts' image has a plain containerd too, whose config the toolkit must be kept from.
    without_cdi = {} if values["cdi"]["enabled"] else {"ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS": "true"}
    assert {each["name"]: each["value"] for each in values["toolkit"]["env"]} == {
        **without_cdi,
        "CONTAINERD_SOCKET": BY_THE_GUIDE["CONTAINERD_SOCKET"],
        "CONTAINERD_CONFIG": "/run/gpuready/containerd.toml",
        "RUNTIME_DROP_IN_CONFIG": "/run/gpuready/containerd.d/nvidia.toml",
        "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED": "false",
    }
    assert [name for name in packages("rke2") if "nvidia" in name] == []
    assert sh("rke2", f"[ ! -e {TEMPLATE} ]; cat /var/lib/gpuready/backups/*/config.toml.tmpl") == "version = 2\n"


@story.step
def a_second_run_changes_nothing():
    for major in (3, 4):
        ran = playbook("site", env=with_helm(major)).succeeded()

        assert (set(ran.changed.values()), set(ran.results.values()), helm_revisions()) == ({0}, {"proven earlier"}, 1)
        assert ran.table["k3s"]["DRIVER"].endswith("(operator)")


@story.step
def uninstall_takes_the_operators_driver_and_toolkit_off_the_hosts():
    ran = playbook("uninstall", **THROUGH_A_DELEGATE).succeeded()

    assert ran.results == {"k3s": "removed", "rke2": "removed"}
    found = module("k3s", "host_info", "--become")
    assert (found["driver"]["state"], list(found["runtime"]["loaded"]["handlers"])) == ("absent", ["runc"])
    assert "clusterpolicies.nvidia.com" in kubectl("get", "crds")
    assert "gpu-operator" not in kubectl("get", "namespaces")


def test_from_a_failed_attempt_to_proven_nodes_and_back(subtests):
    story.run(subtests)
