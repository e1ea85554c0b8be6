"""Which failures a wait may give up on, when they are older than it is."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import summary
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.retries import Retries

from support.clusters import DRIVER, PLUGIN, capture, crash, enlarged, pod_of

CAUSE = "Could not resolve Linux kernel version"


def failing(reason="CrashLoopBackOff", restarts=3, **state):
    waiting = {"waiting": {"reason": reason, "message": "manifest unknown" if "Image" in reason else ""}}
    return crash(capture(), PLUGIN, CAUSE, restartCount=restarts, state=state or waiting)


def replaced():
    cluster = failing()
    pod_of(cluster, PLUGIN)["metadata"]["uid"] = "another"
    return cluster


def refused(when):
    cluster = capture()
    cluster.pods.remove(pod_of(cluster, PLUGIN))
    (daemonset,) = [each["metadata"] for each in cluster.daemonsets if each["metadata"]["name"] == PLUGIN]
    event = {"type": "Warning", "reason": "FailedCreate", "message": "pods is forbidden: violates PodSecurity"}
    cluster.events = [{**event, "metadata": {"name": "refusal"}, "involvedObject": daemonset, "lastTimestamp": when}]
    return cluster


def may_give_up(*looks):
    verdicts = [summary.Judge([], 0)(cluster) for cluster in looks]
    assert all(each.result["findings"][0].get("hopeless") for each in verdicts)
    retries = Retries(looks[0])
    return [
        bool(retries.settled(cluster, each.stuck, each.result["findings"][:1]))
        for cluster, each in zip(looks, verdicts, strict=True)
    ]


@pytest.mark.parametrize(
    ("looks", "expected"),
    [
        ([failing(), failing(), failing(restarts=4)], [False, False, True]),
        ([failing(terminated={"exitCode": 1}), failing()], [False, False]),
        ([failing(), replaced()], [False, True]),
        ([crash(failing(), DRIVER, CAUSE), failing()], [False, False]),
        ([failing(each, 0) for each in ("ImagePullBackOff", "ErrImagePull", "ImagePullBackOff")], [False, True, True]),
        ([failing("ErrImageNeverPull", 0)], [True]),
        ([refused("10:00"), refused("10:00"), refused("10:01")], [False, False, True]),
    ],
    ids=[
        "a crash",
        "one that has just ended",
        "a new pod",
        "a later stage",
        "a pull",
        "no back-off",
        "an admission refusal",
    ],
)
def test_a_wait_gives_up_only_after_the_next_try(looks, expected):
    assert may_give_up(*looks) == expected


def test_one_nodes_old_failure_doesnt_hide_anothers_taint():
    cluster = crash(enlarged(capture(), 2), PLUGIN, CAUSE)
    cluster.nodes[1]["spec"] = {"taints": [{"key": "team", "effect": "NoSchedule"}]}
    cluster.pods.remove(pod_of(cluster, PLUGIN, "gpu-2"))
    verdict = summary.Judge([], 0)(cluster)

    settled = Retries(cluster).settled(cluster, verdict.stuck, verdict.result["findings"])

    assert [(each["code"], each["subject"]) for each in settled if each.get("hopeless")] == [
        ("taint-not-tolerated", "gpu-2")
    ]
