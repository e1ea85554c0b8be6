"""The collection as it was released, for running side by side with this one."""

import subprocess

from lab import paths
from lab.shell import locked, run

COMMIT = "38190b6"
_COLLECTIONS = paths.BUILD / "released"


def is_at_hand():
    """A shallow clone lacks it."""
    command = ["git", "-C", paths.CHECKOUT, "cat-file", "-e", f"{COMMIT}^{{commit}}"]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def environment():
    folder = _COLLECTIONS / "ansible_collections/gpuready/nvidia"
    with locked(_COLLECTIONS):
        folder.mkdir(parents=True, exist_ok=True)
        run("sh", "-ec", 'git -C "$0" archive "$1" | tar -x -C "$2"', paths.CHECKOUT, COMMIT, folder)
    return {"ANSIBLE_COLLECTIONS_PATH": f"{_COLLECTIONS}:{paths.BUILD / 'collections'}"}
