from pathlib import Path

import pytest
import yaml
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import settings

from support.hosts import codes

ROLES = Path(__file__).parents[2] / "roles"


def resolve(**variables):
    return settings.resolve(variables, lambda value: value, "host")


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("gpuready_allow_disruption", "yes", True),
        ("gpuready_allow_disruption", "no", False),
        ("gpu_operator_timeout", "60", 60),
        ("nvidia_driver_branch", 580, "580"),
        ("nvidia_driver_ubuntu_packages_suffix", "", ""),
        ("nvidia_driver_ubuntu_packages", "a, b", ["a", "b"]),
        ("gpuready_driver_owner", " Host", "host"),
        ("gpu_operator_namespace", "", "gpu-operator"),
        ("gpu_operator_values", None, {}),
    ],
)
def test_values_as_people_type_them(name, typed, meant):
    given, findings = resolve(**{name: typed})

    assert ({**settings.defaults(), **given}[name], findings) == (meant, [])


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("nvidia_container_toolkit_version", 1.20, "the number 1.2,"),
        ("nvidia_driver_package_version", 580.10, "the number 580.1,"),
        ("nvidia_driver_ubuntu_packages", ["--purge"], "a package's name"),
        ("gpu_operator_version", "latest", "a version such as"),
        ("gpu_operator_test", False, "one of auto, always, never"),
        ("gpuready_allow_disruption", "maybe", "true or false"),
        ("gpu_operator_timeout", "5m", "a whole number"),
        ("gpu_operator_values", "values.yml", "a mapping"),
        ("gpu_operator_chart", "x' --post-renderer 'y", "no password or '"),
        ("gpu_operator_release_name", "a --set b", "lower-case letters"),
        ("nvidia_container_toolkit_repository_url", "https://me:hunter2@mirror.invalid", "no password"),
    ],
)
def test_bad_values_are_named(name, value, cause):
    (found,) = resolve(**{name: value})[1]

    assert found["code"] == "setting-invalid"
    assert name in found["cause"]
    assert cause in found["cause"]
    assert "hunter2" not in str(found)


def test_a_misspelt_variable_is_a_warning():
    assert resolve(gpuready_alow_disruption=True)[1][0]["remedy"] == "Did you mean gpuready_allow_disruption?"
    assert resolve(GPU_OPERATOR_TIMEOUT=1)[1][0]["remedy"] == "Did you mean gpu_operator_timeout?"
    assert resolve(gpu_operator_team="ours")[1] == []


def test_the_clusters_settings_may_come_from_any_host_but_not_from_two_that_differ():
    ours = {"gpu_operator_namespace": "ours"}

    assert settings.for_the_whole_run({"a": {}, "b": ours})[0]["gpu_operator_namespace"] == "ours"
    assert codes(settings.for_the_whole_run({"a": ours, "b": {"gpu_operator_namespace": "theirs"}})[1]) == [
        "setting-invalid"
    ]


@pytest.mark.parametrize("path", sorted(ROLES.glob("*/defaults/main.yml")), ids=lambda path: path.parts[-3])
def test_a_roles_defaults_are_those_of_its_argument_spec(path):
    options = yaml.safe_load((path.parents[1] / "meta/argument_specs.yml").read_text())["argument_specs"]["main"][
        "options"
    ]

    assert yaml.safe_load(path.read_text()) == {
        name: each["default"] for name, each in options.items() if "default" in each
    }
