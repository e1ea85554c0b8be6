"""The user's values: their files, their checks, and the tables of what each release reads."""

import codecs

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._data import leaves
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.operator import files, keys, user_values
from hypothesis import given, settings
from hypothesis import strategies as st

from support import plans
from support.fleets import UPSTREAM, VERSIONS, bare, chart_defaults, first_run, later_run, refusals, values_of
from support.hosts import codes

CLEAN = (
    "driver:\n  version: '580.10'\n  env:\n    - {name: A, value: é}\ngfd: {enabled: false}\ndcgm: {enabled: false}\n"
)
needs_upstream = pytest.mark.skipif(not UPSTREAM.is_dir(), reason=f"NVIDIA's chart defaults aren't in {UPSTREAM}")


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("'", "").encode(),
        CLEAN.replace("gfd: {", "gfd: &off {").replace("dcgm: {enabled: false}", "dcgm: {<<: *off}").encode(),
        f"---\n# mine\n{CLEAN}---\n".encode(),
    ],
    ids=["BOM", "CRLF", "UTF-16", "a bare version", "anchors", "documents"],
)
def test_files_as_people_save_them(content):
    assert files.values_in("values.yml", content) == files.values_in("values.yml", CLEAN.encode())


@pytest.mark.parametrize("content", [b"", b"\n", codecs.BOM_UTF8, b"# nothing\n", b"---\n", b"null\n"])
def test_a_file_with_nothing_in_it(content):
    assert files.values_in("values.yml", content) == {}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a: 1\nb: hunter2: x\n", "at line 2"),
        (b"a:\n\tb: hunter2\n", "at line 2"),
        (b"a: 1\nb: 'hunter2\nc: 2\n", "begins at line 2"),
        (b"a: 1\nb: *hunter2\n", "at line 2"),
        (b"a: 1\nb: hunter2\xe9\n", "Line 2"),
        (b"a: 1\nb: hunter2\x00\n", "Line 2"),
        (b"- hunter2\n", "must be a mapping"),
        (b"a: &a [*a]\n", "refers to itself"),
        (
            b"a0: &a0 [x, x]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)),
            "100,000",
        ),
    ],
)
def test_a_broken_file_is_refused_by_name_and_line_without_its_text(content, words):
    with pytest.raises(Failure) as caught:
        files.values_in("values.yml", content)

    assert ("(values.yml)" in str(caught.value), words in str(caught.value), "hunter2" in str(caught.value)) == (
        True,
        True,
        False,
    )


def test_files_are_merged_in_order_with_env_by_name_and_their_faults_join_the_others():
    def run(*names):
        host = bare(
            gpu_operator_values_files=list(names),
            gpu_operator_values={"driver": {"env": [{"name": "B", "value": "3"}]}},
            gpu_operator_time_slices=2,
            gpu_operator_mps_clients=2 if "bad" in names else None,
        )
        contents = {
            "first": b"driver: {env: [{name: A, value: '1'}, {name: B, value: '1'}]}",
            "second": b"driver: {env: [{name: A, value: '2'}]}",
            "bad": b"{",
        }
        return fleet.plan(files.loaded(plans.observed(host, cluster=plans.cluster()), contents.get))

    assert values_of(run("first", "second"))["driver"]["env"] == [
        {"name": "A", "value": "2"},
        {"name": "B", "value": "3"},
    ]
    assert refusals(run("first", "bad")) == ["input-file-invalid", "layout-invalid"]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ({"driver": "off"}, "value-invalid"),
        ({"mig": {"strategy": "Single"}}, "value-invalid"),
        ({"driver": {"enabled": "false"}}, "value-invalid"),
        ({"driver": {"version": 580.10}}, "value-invalid"),
        ({"toolkit": {"env": [{"name": "CONTAINERD_SET_AS_DEFAULT", "value": True}]}}, "value-invalid"),
        ({"toolkit": {"env": {"A": "1"}}}, "value-invalid"),
        ({"clusterPolicy": {"deployCR": False}}, "value-harmful"),
        ({"gpuCluster": {"deployCR": True}}, "value-harmful"),
        ({"cdi": {"enabled": False, "nriPluginEnabled": True}}, "value-harmful"),
        (
            {"toolkit": {"env": [{"name": "CONTAINERD_CONFIG", "value": "/etc/config.toml.tmpl"}]}},
            "containerd-template-clobbered",
        ),
    ],
)
def test_values_that_are_refused(values, code):
    assert refusals(first_run(bare(gpu_operator_values=values))) == [code]


def test_a_second_nfd_and_the_loss_of_the_only_one_are_refused():
    assert refusals(
        plans.plan(bare(gpu_operator_values={"nfd": {"enabled": True}}), cluster=plans.cluster(has_nfd=True))
    ) == ["value-harmful"]
    assert refusals(
        later_run(bare(gpu_operator_values={"nfd": {"enabled": False}}, gpuready_allow_disruption=True))
    ) == ["value-harmful"]


@pytest.mark.parametrize(
    ("values", "version", "code", "words"),
    [
        ({"drivers": {}}, "v26.7.0", "value-unknown", "Did you mean driver?"),
        ({"driver": {"nvidiaDriverCRD": {"enable": True}}}, "v26.7.0", "value-unknown", "Did you mean enabled?"),
        ({"driver": {"nvidiaDriverCRD": {"nodeSelector": {}}}}, "v26.7.0", "value-ignored", "Remove it"),
        ({"driver": {"useOpenKernelModules": True}}, "v25.3.0", "value-ignored", "Remove it"),
        ({"driver": {"kernelModuleType": "open"}}, "v24.9.2", "value-ignored", "Remove it"),
    ],
)
def test_keys_that_have_no_effect_get_a_warning(values, version, code, words):
    (found,) = keys.findings(values, version)

    assert (found["code"], found["severity"], words in found["remedy"]) == (code, "warning", True)


@needs_upstream
@pytest.mark.parametrize("version", VERSIONS)
def test_the_charts_own_values_are_known_and_well_formed(version):
    defaults = chart_defaults(version)
    listed_but_ignored = ["value-ignored"] if version == "v26.7.0" else []

    assert (codes(keys.findings(defaults, version)), list(user_values.shapes(defaults))) == (listed_but_ignored, [])


@needs_upstream
@pytest.mark.parametrize("version", VERSIONS)
def test_one_registry_reaches_every_image_of_the_chart(version):
    values = dict(
        leaves(
            values_of(first_run(bare(gpu_operator_registry="mirror.invalid:5000/gpu/", gpu_operator_version=version)))
        )
    )
    theirs = {path: value for path, value in leaves(chart_defaults(version)) if path.endswith(".repository") and value}

    assert {path: values.get(path) for path in theirs} == {
        path: f"mirror.invalid:5000/gpu/{value.partition('/')[2]}" for path, value in theirs.items()
    }


_WORDS = st.sampled_from(
    [
        *keys.SECTIONS,
        "enabled",
        "env",
        "name",
        "value",
        "tolerations",
        "config",
        "version",
        "strategy",
        "nvidiaDriverCRD",
        "nodeSelector",
        "node-feature-discovery",
        "worker",
        "gpuready",
    ]
)
_ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.dictionaries(_WORDS, _ANYTHING, max_size=3), st.dictionaries(_WORDS, _ANYTHING, max_size=2))
def test_no_values_crash_the_plan(values, spec):
    for drivers in ([], [{"name": "a", "spec": spec}]):
        host = bare(gpu_operator_values=values, gpu_operator_drivers=drivers)
        for result in (first_run(host), later_run(host)):
            assert result["refused"] == bool(refusals(result))


def test_a_label_may_have_any_name():
    assert (
        list(user_values.shapes({"daemonsets": {"labels": {"env": "prod"}, "annotations": {"a.enabled": "true"}}}))
        == []
    )


def test_no_nfd_at_all_is_refused():
    assert refusals(first_run(bare(gpu_operator_values={"nfd": {"enabled": False}}))) == ["nfd-labels-missing"]


@needs_upstream
def test_a_copy_of_the_charts_whole_values_file_cancels_no_setting():
    given = {
        "gpu_operator_registry": "mirror.invalid",
        "gpu_operator_pull_secrets": ["mine"],
        "gpu_operator_time_slices": 2,
    }

    plugin = values_of(first_run(bare(gpu_operator_values=chart_defaults("v26.7.0"), **given)))["devicePlugin"]

    assert (plugin["repository"], plugin["imagePullSecrets"], plugin["config"]["name"]) == (
        "mirror.invalid/nvidia",
        ["mine"],
        "gpuready-sharing",
    )


def test_thousands_of_unknown_values_make_a_few_findings():
    result = first_run(bare(gpu_operator_values={f"key{number}": 1 for number in range(5000)}))

    assert 0 < sum(finding["code"] == "value-unknown" for finding in result["findings"]) < 200
