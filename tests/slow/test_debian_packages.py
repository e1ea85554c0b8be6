"""Debian's real NVIDIA packages, with a real DKMS build against a real kernel's headers."""

import pytest

from lab import control
from lab.client import module, packages, playbook, sh


def assert_installed(again):
    found = module("gpu-1", "host_info", "--become")
    driver = found["driver"]
    assert driver["disk_version"] == driver["library_version"] == driver["dkms"][0]["version"]
    assert driver["dkms"][0]["installed_for"] == [found["kernels"]["running"]["release"]]
    assert driver["origin"] == "package"
    assert {"nvidia-smi", "libcuda1", "libnvidia-ml1"} <= set(found["packages"]["holds"])
    assert again().changed == {"gpu-1": 0}
    print({name: driver[name] for name in ("version", "flavor", "dkms")}, found["kernels"]["running"])


@pytest.mark.parametrize(
    ("suite", "flavor", "must_build"), [("bookworm", "proprietary", True), ("trixie", "open", False)]
)
def test_the_module_is_built_or_the_compiler_is_quoted_and_apt_still_works(suite, flavor, must_build):
    def site():
        return playbook("site", nvidia_driver_source="distribution", nvidia_driver_flavor=flavor)

    with control.booted(suite):
        before = packages("gpu-1").keys()
        ran = site()
        print(ran.output[ran.output.index("HOST ") :])
        if must_build or ran.results["gpu-1"] == "reboot due":
            assert ran.results["gpu-1"] == "reboot due", repr(ran)
            assert_installed(site)
        else:
            # Debian 13's driver is older than its kernel, and builds only when Debian has patched it.
            ran.failed_with("driver-build-failed", ": error: ", "The new packages were removed again")
            assert [name for name in packages("gpu-1").keys() - before if "nvidia" in name or "gcc" in name] == []
        assert sh("gpu-1", "dpkg --audit; apt-get -qq check") == ""
