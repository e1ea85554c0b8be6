"""What keeps an uninstall from deleting its namespace. The real client talks to a small server on loopback."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._rollout import removal

from support.api_servers import Handler, api_of, serving


@pytest.mark.parametrize(("status", "is_kept"), [(404, False), (503, True)], ids=["just deleted", "down"])
def test_a_group_that_is_listed_and_does_not_answer(status, is_kept):
    answers = {
        "/apis": {"groups": [{"preferredVersion": {"groupVersion": "nvidia.com/v1"}}]},
        "/api/v1": {"resources": []},
    }

    class Trailing(Handler):
        def do_GET(self):
            self.answer(*(200, answers[self.path]) if self.path in answers else (status, {"message": "no"}))

    with serving(Trailing) as server:
        assert bool(removal._others_objects(api_of(server), "gpu-operator")) == is_kept
