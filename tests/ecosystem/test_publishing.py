"""The built collection, before the newest ansible-test and Galaxy's own importer."""

import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
import yaml

from lab import paths
from lab.shell import run, write

BIN = paths.NEWEST_CORE / "bin"
# ansible-test would download one that does the same from its own site, which a machine with only PyPI can't reach.
GET_PIP = """
import subprocess, sys
subprocess.run([sys.executable, "-m", "ensurepip"], check=True)
subprocess.run([sys.executable, "-m", "pip", "install", *(each for each in sys.argv[1:] if "==" in each)], check=True)
"""


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    source = tmp_path_factory.mktemp("build") / "source"
    shutil.copytree(paths.CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    # Galaxy requires an address, which whoever publishes the collection adds.
    galaxy = {"repository": "https://git.invalid/nvidia", **yaml.safe_load((source / "galaxy.yml").read_text())}
    write(source / "galaxy.yml", yaml.safe_dump(galaxy))
    run(BIN / "ansible-galaxy", "collection", "build", "--output-path", source.parent, source)
    return next(source.parent.glob("*.tar.gz"))


def checked_by(*command, cwd, **environment):
    path = os.pathsep.join(map(str, (BIN, paths.OLDEST_PYTHON / "bin", os.environ["PATH"])))
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    env = {**os.environ, "PATH": path, **environment}
    done = subprocess.run(command, cwd=cwd, env=env, text=True, check=False, **streams)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_galaxys_importer_has_no_warning(tarball):
    said = checked_by("python", "-m", "galaxy_importer.main", tarball, cwd=tarball.parent)

    assert "Importer processing completed successfully" in said
    assert not re.search(r"(?m)^(WARNING|ERROR)", said), said


# The newest one's pylint test installs from GitHub, so that test is left to the version that the other tests use.
@pytest.mark.parametrize(
    ("core", "choice"), [(paths.NEWEST_CORE, "--skip-test=pylint"), (paths.BUILD / "venv", "--test=pylint")]
)
def test_sanity(core, choice, tarball, tmp_path):
    ours, home = tmp_path / "ansible_collections/gpuready/nvidia", tmp_path / "home"
    shutil.copytree(paths.BUILD / "collections/ansible_collections/kubernetes", ours.parents[1] / "kubernetes")
    with tarfile.open(tarball) as archive:
        archive.extractall(ours)
    version = re.search(r"2\.[0-9]+", run(core / "bin/ansible-test", "--version")).group()
    write(ours / f"tests/sanity/ignore-{version}.txt", next(paths.CHECKOUT.glob("tests/sanity/ignore-*")).read_text())
    source = next(core.glob("lib/python3.*/site-packages/ansible_test/_internal/python_requirements.py"))
    pip = re.search(r"pip='([0-9.]+)'", source.read_text()).group(1)
    write(home / f".ansible/test/cache/get_pip_{pip.replace('.', '_')}.py", GET_PIP)
    for settings in (".config", ".pip"):
        (home / settings).symlink_to(Path.home() / settings)

    said = checked_by(core / "bin/ansible-test", "sanity", "--local", "--python=3.9", choice, cwd=ours, HOME=str(home))

    assert re.search(r'Running sanity test ("pylint"|"import" on Python 3.9)', said), said
