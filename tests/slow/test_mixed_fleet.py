"""Host drivers and the operator's side by side, on tainted nodes of three systems, with no internet."""

import json

import pytest
import yaml

from lab import operands, paths
from lab.client import driver_pods, get, helm_revisions, kubectl, node_labels, playbook, pod_ids, policy, sh, with_helm
from lab.operands import QUICK_PROBE
from lab.story import Story

SCENARIO = "mixed"
SECRETS = ("hunter2-of-the-registry", "hunter2-of-the-proxy")
PROXY = f"http://me:{SECRETS[1]}@proxy.invalid:3128"
FIRST = ("own", "ubuntu", "rocky")
story = Story()


def run(name, hosts, *arguments, helm=3, host_variables=None, **variables):
    inventory = yaml.safe_load(paths.INVENTORY.read_text())
    everyone = inventory["all"]
    everyone["hosts"] = {each: {**everyone["hosts"][each], **(host_variables or {}).get(each, {})} for each in hosts}
    for each in ("ubuntu", "rocky"):
        everyone["hosts"][each]["gpuready_proxy"] = PROXY
    everyone["vars"] |= {
        "gpu_operator_registry": operands.MIRROR,
        "gpu_operator_registry_username": "robot",
        "gpu_operator_registry_password": SECRETS[0],
        "gpu_operator_ca_file": "ca.pem",
        "gpu_operator_values": QUICK_PROBE,
    }
    (paths.STATE / "ca.pem").write_text("-----BEGIN CERTIFICATE-----\r\nMIIB\r\n-----END CERTIFICATE-----\r\n")
    (paths.STATE / "fleet.yml").write_text(yaml.safe_dump(inventory, sort_keys=False))
    return playbook(name, f"--inventory={paths.STATE / 'fleet.yml'}", *arguments, env=with_helm(helm), **variables)


def on_the_first_nodes():
    return {each for node in FIRST for each in pod_ids(f"--field-selector=spec.nodeName={node}")}


@story.step
def the_plan_lists_what_to_mirror():
    sh("late", "systemctl stop kubelet")
    kubectl("delete", "node", "late")
    kubectl("taint", "node", "ubuntu", "team=vision:NoSchedule")
    kubectl("taint", "node", "rocky", "team=speech:NoExecute")

    ran = run("plan", FIRST, gpuready_mirror_list=paths.STATE / "mirror.json").succeeded()

    assert "keep the operator's driver off own" in ran.steps
    images = json.loads((paths.STATE / "mirror.json").read_text())["images"]
    assert {
        "from": "nvcr.io/nvidia/driver:595.91.07-rocky9",
        "to": f"{operands.MIRROR}/nvidia/driver:595.91.07-rocky9",
    } in images


@story.step
def each_node_gets_its_own_owner_and_no_password_is_shown():
    ran = run("site", FIRST, "-vvvv", "--diff").succeeded()

    assert ran.results == dict.fromkeys(FIRST, "proven")
    assert [each for each in SECRETS if each in ran.output] == []
    assert node_labels("own")["nvidia.com/gpu.deploy.driver"] == "false"
    assert set(driver_pods()) == {"ubuntu", "rocky"}
    events = get("events", "--namespace=gpu-operator", "--field-selector=reason=Scheduled")["items"]
    assert [
        each["message"] for each in events if "-driver-" in each["message"] and each["message"].endswith(" own")
    ] == []


@story.step
def the_registry_reaches_every_image_and_the_proxy_the_driver():
    pods = get("pods", "--namespace=gpu-operator")["items"]
    used = {
        each["image"] for pod in pods for each in (*pod["spec"]["containers"], *pod["spec"].get("initContainers", []))
    }
    (pool,) = get("nvidiadrivers")["items"]

    assert used <= {each["to"] for each in json.loads((paths.STATE / "mirror.json").read_text())["images"]}
    driver = driver_pods()["rocky"]
    environment = kubectl("exec", "--namespace=gpu-operator", driver["metadata"]["name"], "--", "env")
    assert {f"HTTPS_PROXY={PROXY}", f"https_proxy={PROXY}"} <= set(environment.splitlines())
    assert SECRETS[1] not in json.dumps([driver, pool])
    assert (pool["spec"]["certConfig"], pool["spec"]["imagePullSecrets"]) == (
        {"name": "gpuready-ca"},
        ["gpuready-registry"],
    )


@story.step
def a_second_run_changes_nothing():
    for helm in (3, 4):
        before = pod_ids()

        ran = run("site", FIRST, helm=helm).succeeded()

        assert (set(ran.changed.values()), set(ran.results.values()), helm_revisions()) == ({0}, {"proven earlier"}, 1)
        assert pod_ids() >= before


@story.step
def a_node_that_joins_with_a_new_taint_changes_nothing_for_the_others():
    before, generation = on_the_first_nodes(), policy()["metadata"]["generation"]
    sh("late", "systemctl start kubelet")
    for state in ("create", "condition=Ready"):
        kubectl("wait", f"--for={state}", "node/late", "--timeout=60s")
    kubectl("taint", "node", "late", "team=new:NoSchedule")

    ran = run("site", [*FIRST, "late"], "--limit=late", gpu_operator_values={**QUICK_PROBE, "gfd": {"enabled": False}})

    assert ran.succeeded().results == {"late": "proven"}
    assert "change-deferred" in ran.output
    assert (on_the_first_nodes() >= before, policy()["metadata"]["generation"], helm_revisions()) == (
        True,
        generation,
        1,
    )
    assert "late" not in driver_pods()


@story.step
def drivers_that_dont_fit_the_nodes_are_refused_together():
    system = "feature.node.kubernetes.io/system-os_release.ID"
    drivers = [
        {"name": "all", "spec": {}},
        {"name": "rocky", "spec": {"nodeSelector": {system: "rocky"}, "tolerations": []}},
        {"name": "none", "spec": {"nodeSelector": {"pool": "none"}}},
    ]

    ran = run("site", [*FIRST, "late"], gpu_operator_drivers=drivers)

    ran.failed_with("nvidiadriver-conflict", "nvidiadriver-daemonset-loop", "nvidiadriver-empty", "taint-not-tolerated")
    assert [each["metadata"]["name"] for each in get("nvidiadrivers")["items"]] == ["gpuready"]


@story.step
def mig_and_sharing_by_group_are_verified_by_their_counts():
    if any(operands.supplied("CHART")):
        pytest.skip("the stand-in operands divide GPUs only under the stand-in operator")
    kubectl("label", "node", "ubuntu", "rocky", "nvidia.com/mig.capable=true", "--overwrite")
    layouts = {
        "ubuntu": {"gpu_operator_mig_layout": {"1g.10gb": 3, "4g.40gb": 1}},
        "rocky": {"gpu_operator_mig_layout": "all-3g.40gb", "gpu_operator_time_slices": "2"},
        "own": {"gpu_operator_time_slices": 3, "gpu_operator_rename_shared": True},
    }
    everyone = [*FIRST, "late"]
    run("plan", everyone, host_variables=layouts).failed_with(
        "driver-in-use (rocky, ubuntu)", "gpuready_allow_disruption"
    )

    ran = run("site", everyone, helm=4, host_variables=layouts, gpuready_allow_disruption=True).succeeded()

    assert {host: (row["OFFERS"], row["RESULT"]) for host, row in ran.table.items()} == {
        "ubuntu": ("6 nvidia.com/mig-1g.10gb, 2 nvidia.com/mig-4g.40gb", "proven"),
        "rocky": ("8 nvidia.com/mig-3g.40gb (4 time-sliced)", "proven"),
        "own": ("6 nvidia.com/gpu.shared (2 time-sliced)", "proven"),
        "late": ("1 nvidia.com/gpu", "proven"),
    }
    assert set(run("site", everyone, host_variables=layouts).succeeded().changed.values()) == {0}


def test_a_mixed_fleet_is_installed_grows_and_is_divided(subtests):
    story.run(subtests)
