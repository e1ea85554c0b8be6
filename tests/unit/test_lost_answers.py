"""Writes that a server carried out just before it went away, and that the client therefore sends again."""

import base64
import json

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube import lease, outages
from ansible_collections.gpuready.nvidia.plugins.module_utils._kube.steps import Context
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator import paths, repair
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._run.kinds import KINDS

from support.api_servers import Handler, api_of, serving
from support.hosts import codes

SAVED = f"/api/v1/namespaces/gpu-operator/secrets/{repair.SAVED_POLICY}"
POLICY = {"kind": "ClusterPolicy", "metadata": {"name": "cluster-policy"}, "spec": {"cdi": {"enabled": True}}}


class Store(Handler):
    """Keeps objects by path, with the API's conflicts. The first write succeeds, but is answered with 503."""

    def keep(self, path, new):
        self.server.writes += 1
        self.server.objects[path] = {**new, "metadata": {**new["metadata"], "resourceVersion": str(self.server.writes)}}
        self.answer(503 if self.server.writes == 1 else 200, {"message": "shutting down"})

    def do_GET(self):
        found = {"/version": {}, **self.server.objects}.get(self.path)
        self.answer(404, {"message": "not found"}) if found is None else self.answer(200, found)

    def do_POST(self):
        new = self.body()
        path = f"{self.path}/{new['metadata']['name']}"
        self.answer(409, {"message": "already exists"}) if path in self.server.objects else self.keep(path, new)

    def do_PATCH(self):
        patch, old = self.body(), self.server.objects[self.path]
        if patch["metadata"].get("resourceVersion") in (None, old["metadata"]["resourceVersion"]):
            self.keep(self.path, {**old, **patch, "metadata": old["metadata"] | patch["metadata"]})
        else:
            self.answer(409, {"message": "the object has been modified"})

    def do_DELETE(self):
        self.answer(200, self.server.objects.pop(self.path))


@pytest.fixture
def server():
    with serving(Store) as server:
        server.objects, server.writes = {}, 0
        yield server


@pytest.fixture
def api(server, monkeypatch):
    monkeypatch.setattr(outages, "_PAUSE", 0)
    api = api_of(server)
    api.patience = 30
    return api


def held_by(rollout, version):
    return {"metadata": {"resourceVersion": version}, "spec": {"holderIdentity": rollout}}


@pytest.mark.parametrize("seen", [None, held_by("a dead one", "0")], ids=["a new Lease", "an abandoned one"])
def test_a_rollout_isnt_kept_out_by_its_own_write(server, api, seen):
    server.objects = {lease._PATH: seen} if seen else {}

    lease._write(api, seen, "ours")

    assert (server.objects[lease._PATH]["spec"]["holderIdentity"], server.writes) == ("ours", 1)


@pytest.mark.parametrize("seen", [None, held_by("a dead one", "0")], ids=["a new Lease", "an abandoned one"])
@pytest.mark.parametrize("theirs", sorted({kind.name for kind in KINDS.values() if kind.locks}))
def test_a_rollout_is_kept_out_by_one_that_wrote_first(server, api, seen, theirs):
    server.objects = {lease._PATH: held_by(f"{theirs} begun on another controller", "7")}

    with pytest.raises(Failure) as raised:
        lease._write(api, seen, "ours")

    code = "upgrade-in-progress" if theirs == "upgrade" else "run-in-progress"
    assert (codes(raised.value.findings), server.writes) == ([code], 0)


def test_a_restored_policy_isnt_refused_for_being_there(server, api):
    saved = base64.b64encode(json.dumps({"format": 1, "policy": POLICY}).encode()).decode()
    server.objects = {SAVED: {"data": {"saved.json": saved}}}

    repair.RestorePolicy("gpu-operator", True, []).run(Context(api))

    assert {path: each["spec"] for path, each in server.objects.items()} == {paths.of(POLICY): POLICY["spec"]}
