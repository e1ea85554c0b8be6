"""The operator's next driver image is pulled before a working driver is given up for it."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.driver_pull import PullDrivers

from support.api_servers import Handler, context_of, serving
from support.fleets import bare, first_run, later_run
from support.steps import this_round

OLD = {"repository": "nvcr.io/nvidia", "image": "driver", "version": "580.126.20"}
NEW = {**OLD, "version": "595.91.07", "imagePullSecrets": ["login"]}
SYSTEMS = {"a": "ubuntu24.04", "b": "ubuntu24.04", "c": "rocky9"}
PULLED = {"terminated": {"exitCode": 0}}


class Cluster(Handler):
    def do_GET(self):
        drivers = [
            {"spec": {"nodeName": node, "containers": [{"image": f"nvcr.io/nvidia/driver:580.126.20-{system}"}]}}
            for node, system in SYSTEMS.items()
        ]
        self.answer(200, {"metadata": {}, "items": drivers if "nvidia-driver" in self.path else self.server.pods})

    def do_POST(self):
        pod = self.body()
        self.server.created.append(pod["spec"])
        status = {"phase": "Pending", "containerStatuses": [{"state": self.server.state}]}
        self.server.pods.append({**pod, "metadata": {"name": pod["spec"]["nodeName"]}, "status": status})
        self.answer(201, {})

    def do_DELETE(self):
        self.server.pods = []
        self.answer(200, {})


def pull(driver, state=PULLED, pool=None):
    """The specs of the pods that were made, and the findings."""
    nodes = {name: {"system": system, "kernel": "6.8.0-90", "pool": pool or {}} for name, system in SYSTEMS.items()}
    step = PullDrivers("gpu-operator", 0, None, driver, nodes, keeps_suffix=True)
    findings = []
    with serving(Cluster) as server:
        server.pods, server.created, server.state = [], [], state
        try:
            step.run(context_of(server))
        except Failure as failure:
            findings = failure.findings
    assert server.pods == []
    return server.created, findings


def test_one_node_pulls_each_new_image():
    pods, findings = pull(NEW)

    assert [(pod["nodeName"], pod["containers"][0]["image"]) for pod in pods] == [
        ("a", "nvcr.io/nvidia/driver:595.91.07-ubuntu24.04"),
        ("c", "nvcr.io/nvidia/driver:595.91.07-rocky9"),
    ]
    assert (pods[0]["imagePullSecrets"], findings) == ([{"name": "login"}], [])


@pytest.mark.parametrize(
    ("pool", "images"),
    [
        ({"version": "580.126.20"}, []),
        ({"version": "595", "usePrecompiled": True}, ["nvcr.io/nvidia/driver:595-6.8.0-90-ubuntu24.04"]),
        ({"version": "sha256:0a"}, ["nvcr.io/nvidia/driver@sha256:0a"]),
    ],
)
def test_a_pool_has_its_own_image(pool, images):
    assert [pod["containers"][0]["image"] for pod in pull(NEW, pool=pool)[0][:1]] == images


def test_an_image_that_cant_be_pulled_is_named_with_the_kubelets_reason():
    (finding,) = pull(NEW, {"waiting": {"reason": "ErrImagePull", "message": "not found"}})[1]

    assert (finding["code"], finding["subject"], finding["evidence"]) == (
        "image-pull-failed",
        "a",
        ["nvcr.io/nvidia/driver:595.91.07-ubuntu24.04", "not found"],
    )


def test_an_image_that_has_no_such_command_was_pulled_all_the_same():
    assert pull(NEW, {"waiting": {"reason": "CreateContainerError"}})[1] == []


def test_the_plan_asks_for_it_only_where_a_driver_may_be_replaced():
    change = {"gpu_operator_values": {"driver": {"version": "580.178.04"}}, "gpuready_allow_disruption": True}

    (step,) = this_round(later_run(bare(**change)), PullDrivers)

    assert (step.chart["release_values"]["driver"]["version"], step.nodes["gpu-1"]["system"]) == (
        "580.178.04",
        "ubuntu24.04",
    )
    assert not this_round(later_run(bare()), PullDrivers)
    assert not this_round(first_run(bare(**change)), PullDrivers)
