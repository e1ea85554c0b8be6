"""What is planned or refused for a kernel update."""

import json
from dataclasses import replace

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.probe import (
    journal,
)
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import consent, fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade import plan, post_upgrade
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade.baseline import baseline

from support import plans
from support.day_two import CUT_OFF, JOURNAL, in_cluster, packaged
from support.drivers import SECURE_BOOT
from support.fleets import refusals
from support.hosts import VERSION, WORKING, codes, dpkg, probe
from support.kernels import ASKED, DKMS, NEW, NEW_EL, OLD, OLD_EL, running


def host_with(*layers, release=OLD, offered=NEW, given=ASKED, update=None, **changes):
    member = packaged(running(release), *layers, given=given, **{"is_node": False, **changes})
    member.snapshot["kernels"]["update"] = {
        "offer": offered and {"release": offered, "packages": {"kernel-core": offered.removesuffix(".x86_64")}},
        "query_problem": None,
        "other_holds": [],
        "boot_problem": None,
        "can_boot_once": True,
        "room_lacking": 0,
        **(update or {}),
    }
    return member


def planned(member, observe=plans.observed):
    observed = observe(member)
    return plan.plan(observed, fleet.plan(baseline(observed)), "this run")


def forward(member, **options):
    result = planned(member, **options)
    assert result["moves"], result["findings"]
    return result["moves"]["gpu-1"]["forward"]


@pytest.mark.parametrize(
    "changes", [{"offered": OLD}, {"offered": OLD, "given": {"gpu_upgrade_kernel": True}}, {"given": {}}]
)
def test_nothing_moves_and_no_consent_is_needed_unless_a_newer_kernel_is_asked_for(changes):
    result = planned(host_with(DKMS, installed_by_us={}, **changes))

    assert (result["moves"], result["findings"]) == ({}, [])


@pytest.mark.parametrize("ours", [{"driver": True}, {}], ids=["our driver", "someone else's"])
def test_under_dkms_the_driver_stays_and_every_pod_goes(ours):
    transition = forward(host_with(DKMS, is_node=True, installed_by_us=ours), observe=in_cluster)

    move = transition["on_host"]["kernel"]
    assert (transition["on_host"]["packages"], move["old"], move["new"]) == ([], OLD, NEW)
    assert (move["arguments"]["request"]["headers"], transition["on_node"]["reboots"]) == (
        [f"linux-headers-{NEW}"],
        True,
    )


@pytest.mark.parametrize(("named", "version"), [({}, "580"), ({"nvidia_driver_package_version": VERSION}, VERSION)])
def test_canonicals_module_decides_the_drivers_version_unless_one_is_named(named, version):
    (driver,) = forward(host_with(SECURE_BOOT, given={**ASKED, **named}))["on_host"]["packages"]

    assert driver["request"]["headers"] == [f"linux-modules-nvidia-580-server-open-{NEW}", f"linux-image-{NEW}"]
    assert (driver["request"]["version"], driver["request"]["kernel"]) == (version, NEW)


def test_almas_module_comes_in_one_transaction_with_its_kernel():
    member = host_with(
        SECURE_BOOT,
        running(f"{OLD_EL}.x86_64", "almalinux 9"),
        offered=f"{NEW_EL}.x86_64",
        driver=packaged().snapshot["driver"],
    )

    (driver,) = forward(member)["on_host"]["packages"]

    assert ("nvidia-open-kmod" in driver["request"]["matched"], driver["request"]["headers"]) == (
        True,
        [f"kernel-core-{NEW_EL}"],
    )


@pytest.mark.parametrize(
    ("layers", "changes", "code", "lifted_by"),
    [
        ([DKMS], {"given": {"gpu_upgrade_kernel": True}}, "reboot-due", "gpuready_allow_reboot"),
        ([DKMS], {"given": {**ASKED, "nvidia_driver_skip_reboot": True}}, "reboot-due", None),
        ([DKMS], {"update": {"can_boot_once": False}}, "no-way-back", "gpuready_allow_no_rollback"),
        ([DKMS], {"update": {"boot_problem": "It isn't GRUB."}}, "boot-loader", None),
        ([DKMS], {"update": {"room_lacking": 1}}, "disk-full", None),
        ([DKMS], {"update": {"other_holds": ["linux-generic"]}}, "kernel-update-unsupported", None),
        ([DKMS], {"offered": None, "update": {"query_problem": "dnf failed"}}, "package-repo-broken", None),
        ([DKMS], {"offered": None}, "kernel-update-unsupported", None),
        ([SECURE_BOOT], {"installed_by_us": {}}, "driver-not-ours", "gpuready_allow_driver_replace"),
        ([dpkg(), {"usr/bin/nvidia-uninstall": ""}], {"installed_by_us": {}}, "kernel-update-unsupported", None),
    ],
)
def test_refusals(layers, changes, code, lifted_by):
    member = host_with(*layers, **changes)

    result = planned(member)

    assert (refusals(result), result["moves"]) == ([code], {})
    assert [variable for variable, _ in consent.asked_for(result["findings"])] == [lifted_by] * bool(lifted_by)
    assert not lifted_by or forward(replace(member, settings={**member.settings, lifted_by: True}))


def test_the_controller_is_never_rebooted():
    assert refusals(planned(replace(host_with(DKMS), is_controller=True))) == ["kernel-update-unsupported"]


def test_a_node_with_the_operators_driver_keeps_its_kernel_and_says_so():
    member = host_with(is_node=True)
    member.snapshot["driver"]["origin"] = "operator"

    def with_operators_driver(member):
        observed = in_cluster(member)
        observed.cluster["operator"] |= {"driver": True, "toolkit": True}
        return observed

    result = planned(member, with_operators_driver)

    assert (result["moves"], refusals(result), codes(result["findings"])) == ({}, [], ["kernel-update-unsupported"])


@pytest.mark.parametrize(
    ("release", "given", "goes_back"),
    [(NEW, ASKED, False), (OLD, ASKED, False), (NEW, {"gpuready_allow_reboot": True}, True), (OLD, {}, True)],
)
def test_an_interrupted_update_is_finished_or_without_the_setting_undone(release, given, goes_back):
    cut_off = {**CUT_OFF, "before": {**CUT_OFF["before"], "driver": VERSION}, "parts": [], "kernel": OLD}

    transition = forward(host_with(DKMS, release=release, given=given, upgrade=cut_off))

    assert (transition["is_rollback"], transition["on_host"]["kernel"]["old"]) == (goes_back, OLD)


def test_a_host_on_the_wrong_kernel_isnt_verified():
    member = host_with(DKMS)

    with pytest.raises(Failure, match=f"Its kernel is {OLD}, not {NEW}"):
        post_upgrade.verify(member, forward(member))


@pytest.mark.parametrize(("step", "expected"), [("freed", None), ("exchanged", OLD)])
def test_the_journal_tells_of_a_kernel_only_once_it_may_have_been_installed(step, expected):
    stored = {**JOURNAL, "step": step, "kernel": {"release": OLD, "packages": [], "default": "0"}}

    assert probe(WORKING, {journal.PATH[1:]: json.dumps(stored)})["upgrade"].get("kernel") == expected
