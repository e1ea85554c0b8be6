"""The proxy's password, and the registry's login in the chart's hooks."""

import base64
import json

import pytest
import yaml
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.system import Output
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator import helm
from ansible_collections.gpuready.nvidia.plugins.module_utils._operator.changes import ApplyObjects

from support.fleets import bare, first_run, later_run, refusals, values_of
from support.steps import this_round

PROXY = "http://gpu:hunter2@proxy.example:3128"
VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "http_proxy", "https_proxy")
EXPOSED = [{"name": name, "value": PROXY} for name in VARIABLES]


def test_a_proxys_password_goes_into_a_secret_and_nowhere_else():
    result = first_run(bare(gpuready_proxy=PROXY))

    (secret,) = this_round(result, ApplyObjects)[0].manifests
    assert {name: base64.b64decode(each).decode() for name, each in secret["data"].items()} == dict.fromkeys(
        VARIABLES, PROXY
    )
    assert values_of(result)["driver"]["secretEnv"] == secret["metadata"]["name"]
    assert "hunter2" not in repr(result["cluster"])


@pytest.mark.parametrize("is_partial", [False, True])
def test_a_password_that_an_earlier_release_exposed_leaves_the_values(is_partial):
    stored = values_of(first_run(bare()))
    stored["driver"]["env"] = EXPOSED

    result = later_run(bare(gpuready_proxy=PROXY, gpuready_allow_disruption=True), values=stored, is_partial=is_partial)

    assert "hunter2" not in json.dumps(values_of(result))


@pytest.mark.parametrize(
    "given", [{"gpu_operator_version": "v25.3.4"}, {"gpu_operator_values": {"driver": {"secretEnv": "pro"}}}]
)
def test_where_no_secret_can_hold_it_exposing_it_needs_consent(given):
    assert refusals(first_run(bare(gpuready_proxy=PROXY, **given))) == ["proxy-password-exposed"]

    allowed = first_run(bare(gpuready_proxy=PROXY, gpu_operator_allow_exposed_proxy_password=True, **given))
    assert values_of(allowed)["driver"]["env"] == EXPOSED


@pytest.mark.parametrize(
    ("in_values", "in_hook", "skips_hooks"),
    [([{"name": "login"}], None, True), ([{"name": "login"}], [{"name": "login"}], False), (None, None, False)],
)
def test_an_uninstall_skips_a_hook_that_lacks_the_registrys_login(monkeypatch, in_values, in_hook, skips_hooks):
    job = {
        "kind": "Job",
        "metadata": {"name": "gpu-operator-node-feature-discovery-prune"},
        "spec": {"template": {"spec": {"imagePullSecrets": in_hook}}},
    }
    answers = {
        "hooks": yaml.safe_dump_all([{"kind": "ServiceAccount"}, job]),
        "values": json.dumps({"node-feature-discovery": {"imagePullSecrets": in_values}}),
    }
    calls = []

    def run_helm(*arguments, **_options):
        calls.append(arguments)
        return Output(0, answers.get(arguments[1], ""), "")

    monkeypatch.setattr(helm, "_helm", run_helm)

    helm.Releases("kubeconfig", None).uninstall("gpu-operator", "gpu-operator")

    assert (calls[-1][0], "--no-hooks" in calls[-1]) == ("uninstall", skips_hooks)
