"""A bare node through site, upgrade and uninstall. tests/slow/test_upgrade.py has a fleet's, under a workload."""

from lab import states
from lab.archive.catalog import NEWER, OLDER
from lab.client import get, playbook, put, sh
from lab.rollouts import NEW, OLD, state

SCENARIO = "pair"
REFRESH = "nvidia-cdi-refresh.path"  # it fails for good once its service has hit the start limit


def test_a_bad_driver_is_rolled_back_a_good_one_stays_and_uninstall_leaves_only_what_the_manual_lists():
    at_first = states.of_everything("cpu-1", "gpu-1")
    installed = playbook("site", **OLD).succeeded().table["gpu-1"]
    assert (installed["DRIVER"], installed["RESULT"]) == (f"{OLDER} (package)", "proven")

    before = state("gpu-1")
    put("gpu-1", "/etc/lab-bad-driver", NEWER)
    failed = playbook("upgrade", **NEW).failed_with()
    sh("gpu-1", "rm /etc/lab-bad-driver")
    assert failed.results["gpu-1"] == "failed: driver-not-loaded, rolled back"
    assert states.differences(before, state("gpu-1")) == {}

    sh("gpu-1", f"while systemctl is-active -q {REFRESH}; do touch /usr/bin/nvidia-ctk; sleep .2; done", timeout=120)
    upgraded = playbook("upgrade", **NEW).succeeded().table["gpu-1"]
    assert (upgraded["DRIVER"], upgraded["RESULT"]) == (f"{NEWER} (package)", "upgraded")
    assert "unschedulable" not in get("node", "gpu-1")["spec"]
    assert sh("gpu-1", f"systemctl is-active {REFRESH}").strip() == "active"

    assert playbook("uninstall", gpu_uninstall_crds=True).succeeded().results["gpu-1"] == "removed"
    assert states.beyond_the_manual(at_first, states.of_everything("cpu-1", "gpu-1")) == {}
