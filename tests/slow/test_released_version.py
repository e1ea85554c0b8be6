"""A node that the released version has set up, and left in the middle of an upgrade, is taken over with nothing lost."""

import json

import pytest

from lab import paths, released, states
from lab.archive.catalog import NEWER
from lab.client import get, helm, helm_revisions, playbook, sh, start_playbook
from lab.rollouts import NEW, OLD
from lab.story import Story

pytestmark = pytest.mark.skipif(not released.is_at_hand(), reason=f"this clone lacks the commit {released.COMMIT}")

SCENARIO = "pair"
VALUES = {"gpu_operator_values": {"gfd": {"env": [{"name": "OURS", "value": "kept"}]}}}
# Isolation, the kernel's series, and the boot unit with its script.
REWRITTEN = {
    "/etc/nvidia-container-runtime/config.toml",
    "/etc/apt/preferences.d/gpuready-kernel",
    "/etc/systemd/system/gpuready-nvidia.service",
    "/usr/local/sbin/gpuready-nvidia",
}
at_first = {}
story = Story()


def recorded_packages():
    parts = json.loads(sh("gpu-1", "cat /var/lib/gpuready/packages.json"))["parts"]
    return {part: entry["packages"] for part, entry in parts.items()}


@story.step
def a_rerun_keeps_its_records_and_changes_only_what_the_changelog_says():
    playbook("site", env=released.environment(), **OLD, **VALUES).succeeded()
    before, recorded = states.of_host("gpu-1"), recorded_packages()

    ran = playbook("site", **OLD, **VALUES).succeeded()

    changed = {name for name in states.differences(before, states.of_host("gpu-1")) if "/gpuready/" not in name}
    assert (ran.results["gpu-1"], changed) == ("proven", REWRITTEN)
    assert (recorded_packages(), helm_revisions()) == (recorded, 1)
    assert set(playbook("site", **OLD, **VALUES).succeeded().changed.values()) == {0}


@story.step
def the_doctor_passes_it_and_reads_the_bundle_of_the_old_one():
    old, new = (paths.STATE / name for name in ("old", "new"))
    playbook("doctor", env=released.environment(), gpu_doctor_output_dir=old).succeeded()

    for source in ({}, {"gpu_doctor_from_bundle": old / "bundle.json.gz"}):
        playbook("doctor", gpu_doctor_output_dir=new, gpu_doctor_fail_on="error", **source).succeeded()

        assert json.loads((new / "report.json").read_text())["ready"]


@story.step
def its_upgrade_keeps_this_version_out_and_is_finished_by_it():
    theirs = start_playbook("upgrade", env=released.environment(), **NEW, **VALUES).until_task("Cordon it")
    playbook("uninstall").failed_with("upgrade-in-progress")
    theirs.until_task("Load the driver").kill()

    row = playbook("upgrade", **NEW, **VALUES).succeeded().table["gpu-1"]

    assert (row["DRIVER"], row["RESULT"]) == (f"{NEWER} (package)", "upgraded")
    assert ("unschedulable" in get("node", "gpu-1")["spec"], "OURS" in helm("get", "values", "gpu-operator")) == (
        False,
        True,
    )


@story.step
def uninstall_leaves_only_what_the_manual_lists():
    assert playbook("uninstall", gpu_uninstall_crds=True).succeeded().results["gpu-1"] == "removed"
    assert states.beyond_the_manual(at_first, states.of_everything("cpu-1", "gpu-1")) == {}


def test_it_is_rerun_diagnosed_upgraded_and_uninstalled(subtests):
    at_first.update(states.of_everything("cpu-1", "gpu-1"))
    story.run(subtests)
