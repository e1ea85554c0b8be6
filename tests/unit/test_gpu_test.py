"""The test pod's log when the API server fails to send it. The lab has the real pods."""

from unittest import mock

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster import gpu_pod, gpu_test
from ansible_collections.gpuready.nvidia.plugins.module_utils._cluster.failures import ApiFailure

from support.clusters import capture

LISTED = "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-0)\n"
GONE = ApiFailure(0, "the API", "Connection refused")
ENDED = {
    "metadata": {"name": "test", "namespace": "gpu-operator"},
    "spec": {"nodeName": "gpu-1"},
    "status": {
        "phase": "Succeeded",
        "containerStatuses": [{"name": "test", "ready": False, "state": {"terminated": {"exitCode": 0}}}],
    },
}


@pytest.mark.parametrize(
    ("answers", "expected"),
    [([LISTED], ["proven"]), ([GONE, LISTED], [None, "proven"]), ([GONE, GONE], [None, "failed"]), ([""], ["failed"])],
    ids=["at once", "on the second read", "never", "an empty log is an answer"],
)
def test_an_unreadable_log_is_read_once_more(answers, expected):
    api = mock.Mock(**{"log.side_effect": answers})
    batch = gpu_test.Batch(api, capture(), ["gpu-1"], gpu_pod.Template("image", [], None, timeout=60))

    outcomes = [batch._judge(capture(), ENDED, waited=1) for _ in answers]

    assert [each and each.result for each in outcomes] == expected
