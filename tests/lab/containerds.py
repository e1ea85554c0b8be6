"""containerd in the versions that users run: Debian's, and any that GPUREADY_LAB_CONTAINERDS names."""

import functools
import os
import re
import shutil
from pathlib import Path

from lab import images, paths
from lab.shell import LabError, run

# The hosts' image has 1.7.
SUITES = {"1.6": "bookworm", "2": "forky"}


def version(program):
    return re.search(r"\sv?([0-9]+\.[0-9]+\.[0-9]+)", run(program, "--version")).group(1)


@functools.cache
def _debians(suite):
    """The program, or the reason why it can't be had."""
    program, tree = paths.BUILD / "lab-containerd" / suite / "containerd", paths.BUILD / "lab-containerd/tree"
    if not program.exists():
        shutil.rmtree(tree, ignore_errors=True)
        program.parent.mkdir(parents=True, exist_ok=True)
        try:
            run("mmdebstrap", "--verbose", "--variant=extract", "--include=containerd", suite, tree)
        except LabError as error:
            return (
                f"Debian {suite}'s containerd can't be fetched: {' '.join(re.findall(r'(?m)^E: .*', str(error))[:1])}"
            )
        (tree / "usr/bin/containerd").rename(program)
        shutil.rmtree(tree)
    return program


def of_series(series):
    """The programs of 1.6, 1.7 or 2, oldest first; and why there is none, if so."""
    if series not in SUITES:
        images.ensure_host_image()
        return [images.HOST_ROOT / "usr/bin/containerd"], None
    supplied = [Path(each) for each in os.environ.get("GPUREADY_LAB_CONTAINERDS", "").split(os.pathsep) if each]
    fitting = [each for each in supplied if version(each).startswith(f"{series}.")]
    found = fitting or [_debians(SUITES[series])]
    return ([], found[0]) if isinstance(found[0], str) else (sorted(found, key=version), None)


def newest():
    return (of_series("2")[0] or of_series("1.7")[0])[-1]
