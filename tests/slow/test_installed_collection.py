"""The collection as users get it: installed outside the checkout, from a tarball or from git."""

import os
import shutil
import tarfile

import pytest

from lab import paths
from lab.client import playbook
from lab.shell import run

SCENARIO = "preinstalled"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted work is tested too."""
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=paths.CHECKOUT).splitlines():
        if (paths.CHECKOUT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(paths.CHECKOUT / name, copy / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=lab", "-c", "user.email=lab@lab.invalid", "commit", "-m."],
    ):
        run("git", *command, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def tarball(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("ansible-galaxy", "collection", "build", "--output-path", folder, source)
    return next(folder.iterdir())


def test_the_tarball_holds_the_product_and_no_tests(tarball):
    with tarfile.open(tarball) as archive:
        top = {name.partition("/")[0] for name in archive.getnames()}

    assert {"playbooks", "plugins", "roles", "meta", "requirements.txt", "README.md"} <= top
    assert not top & {"tests", "extensions", "scripts", ".build", ".ci"}


@pytest.mark.parametrize("origin", ["tarball", "git"])
def test_it_runs_the_main_job(origin, source, tarball, tmp_path):
    dependency = "ansible_collections/kubernetes"
    shutil.copytree(paths.BUILD / "collections" / dependency, tmp_path / dependency)
    env = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path)}
    location = tarball if origin == "tarball" else f"git+file://{source}"
    run("ansible-galaxy", "collection", "install", "--offline", location, env={**os.environ, **env})

    ran = playbook("site", "-vv", env=env, gpu_operator_test="always").succeeded()

    assert ran.results == {"cpu-1": "no GPU", "gpu-1": "proven"}
    assert f"{tmp_path}/ansible_collections/gpuready/nvidia/roles" in ran.output
