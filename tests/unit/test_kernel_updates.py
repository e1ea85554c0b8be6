"""Kernel updates: what a host shows, what is planned or refused, and what the boot loader is told."""

import contextlib
import json
import os
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.system import Output, System
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.packages import kernel as kernel_packages
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.probe import (
    boot,
    grub,
    journal,
    kernel_updates,
)
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.rules.host import diagnose
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.steps import grub as boot_loader
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.steps import kernel, upgrade
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import consent, fleet
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade import plan, post_upgrade
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.upgrade.baseline import baseline

from support import plans
from support.day_two import CUT_OFF, JOURNAL, in_cluster, packaged
from support.drivers import SECURE_BOOT
from support.fleets import refusals
from support.hosts import VERSION, WORKING, Answering, Link, codes, dpkg, probe, write_tree

OLD, FIX, NEW = "6.8.0-90-generic", "6.8.0-100-generic", "6.14.0-37-generic"
OLD_EL, FIX_EL, NEW_EL = "5.14.0-570.12.1.el9_6", "5.14.0-570.25.1.el9_6", "5.14.0-611.5.1.el9_7"
DKMS = {f"var/lib/dkms/nvidia/{VERSION}/source/dkms.conf": ""}
PIN = {boot.KERNEL_PIN_FILE[1:]: "Package: linux-image-generic"}
ASKED = {"gpu_upgrade_kernel": True, "gpuready_allow_reboot": True}


def running(release, system="ubuntu 24.04"):
    name, version = system.split()
    return {
        "etc/os-release": f'ID={name}\nVERSION_ID="{version}"\nID_LIKE={"rhel" * ("linux" in name or name == "rocky")}\n',
        "proc/sys/kernel/osrelease": release,
        f"boot/vmlinuz-{release}": "",
        f"usr/lib/modules/{release}/updates/nvidia.ko": f"\0version={VERSION}\0license=Dual MIT/GPL\0",
    }


def recorded(*holds):
    parts = {"driver": {"complete": True, "holds": holds}}
    return {"var/lib/gpuready/packages.json": json.dumps({"format": 1, "parts": parts})}


# What a hold keeps back


def on_apt(offered, *layers, status="hold ok installed"):
    shown = f"Package: linux-image-generic\nVersion: 2\nDepends: linux-image-{offered}, linux-firmware\n"
    files = {**dpkg({"linux-image-generic": "1"}, status), "var/lib/apt/lists/archive_Packages": ""}
    return probe(WORKING, running(OLD), files, *layers, answers={"apt-cache": lambda *_: Output(0, shown)})


def on_dnf(offered, lock, *layers):
    answers = {
        "rpm": lambda *_: Output(0, f"kernel {OLD_EL}\nkernel-core {OLD_EL}\nkernel-tools {OLD_EL}\n"),
        "dnf": lambda arguments, _: Output(int("--cacheonly" not in arguments), f"0:{OLD_EL}\n0:{offered}\n"),
    }
    files = {"etc/dnf/plugins/versionlock.list": lock, "var/cache/dnf/baseos-1/repodata/repomd.xml": ""}
    return probe(
        WORKING, running(f"{OLD_EL}.x86_64", "rocky 9"), files, recorded("kernel-core"), *layers, answers=answers
    )


@pytest.mark.parametrize(
    ("offered", "layers", "holds"),
    [
        (FIX, [recorded("linux-image-generic")], ["linux-image-generic"]),
        (OLD, [recorded("linux-image-generic")], None),
        (FIX, [recorded()], None),
        (NEW, [PIN], [boot.KERNEL_PIN_FILE]),
        (FIX, [PIN], None),
        ("6.14.0-1012-aws", [PIN], None),
        (NEW, [PIN, {"var/lib/apt/lists/archive_Packages": None}], None),
    ],
    ids=[
        "signed",
        "nothing newer",
        "someone else's hold",
        "a later series",
        "its own series",
        "another flavor",
        "no lists",
    ],
)
def test_a_kernel_that_apt_is_kept_from(offered, layers, holds):
    host = on_apt(offered, *layers)

    assert host["held_kernel"] == (holds and {"release": offered, "holds": holds})
    assert ("kernel-update-held" in codes(host["findings"])) is bool(holds)


@pytest.mark.parametrize(
    ("offered", "lock", "layers", "is_held"),
    [
        (FIX_EL, f"kernel-core-0:{OLD_EL}.*", [], True),
        (FIX_EL, "kernel-core-0:5.14.0-570.*", [DKMS], False),
        (NEW_EL, "kernel-core-0:5.14.0-570.*", [DKMS], True),
        (NEW_EL, f"kernel-core-0:5.14.0-570.*\n!kernel-0:{NEW_EL}.*", [DKMS], False),
    ],
    ids=["signed", "its own series", "a later series", "one that the user has excluded"],
)
def test_a_kernel_that_dnf_is_kept_from(offered, lock, layers, is_held):
    expected = {"release": f"{offered}.x86_64", "holds": ["kernel-core"]} if is_held else None

    assert on_dnf(offered, lock, *layers)["held_kernel"] == expected


def test_a_default_that_a_rollback_left_is_a_hold_too():
    newer = {
        f"boot/vmlinuz-{FIX}": "",
        f"usr/lib/modules/{FIX}/modules.dep": "",
        grub.DEFAULT_FILE[1:]: "GRUB_DEFAULT=1",
    }

    assert on_apt(FIX, newer)["held_kernel"] == {"release": FIX, "holds": [grub.DEFAULT_FILE]}


def test_a_snapshot_from_before_the_field_is_still_judged():
    host = on_apt(NEW, PIN)
    del host["held_kernel"]

    assert "kernel-update-held" not in codes(diagnose(host, "gpu-1"))


def test_the_package_manager_is_asked_again_only_when_its_lists_change(tmp_path, monkeypatch):
    lists, asked = "var/cache/dnf/baseos-1/repodata/repomd.xml", []
    system = System(write_tree(tmp_path, {lists: ""}))
    system.live = True
    monkeypatch.setattr(
        kernel_updates.files, "replace", lambda path, content: write_tree(tmp_path, {path[1:]: content})
    )
    monkeypatch.setattr(kernel_updates, "newest", lambda *_: asked.append(1) or {"release": len(asked)})

    answers = [kernel_updates._remembered(system, {"manager": "dnf"}, [OLD_EL]) for _ in range(2)]
    write_tree(tmp_path, {lists.replace("baseos", "updates"): ""})
    answers.append(kernel_updates._remembered(system, {"manager": "dnf"}, [OLD_EL]))

    assert [answer["release"] for answer in answers] == [1, 1, 2]


@pytest.mark.parametrize(
    ("manager", "release", "installed", "listed", "expected"),
    [
        (
            "zypper",
            "6.4.0-150600.23.2-default",
            "kernel-default 6.4.0-150600.23.2.1\nkernel-firmware-all 1-1\n",
            '<solvable name="kernel-default" edition="6.4.0-150600.23.25.2"/>',
            {"release": "6.4.0-150600.23.25-default", "packages": {"kernel-default": "6.4.0-150600.23.25.2"}},
        ),
        (
            "dnf",
            "6.12.40-63.amzn2023.x86_64",
            "kernel6.12 6.12.40-63.amzn2023\nkernel 6.1.150-1.amzn2023\n",
            "1:6.12.53-69.amzn2023\n",
            {"release": "6.12.53-69.amzn2023.x86_64", "packages": {"kernel6.12": "6.12.53-69.amzn2023"}},
        ),
        ("dnf", "6.9.0-custom", f"kernel-core {OLD_EL}\n", f"0:{NEW_EL}\n", None),
    ],
)
def test_the_newest_kernel_is_of_the_running_ones_packages(tmp_path, manager, release, installed, listed, expected):
    system = Answering(tmp_path, {"rpm": lambda *_: Output(0, installed), manager: lambda *_: Output(0, listed)})

    assert kernel_updates.newest(system, {"manager": manager}, release) == expected


# The plan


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


# The boot loader


def config(default, *releases):
    def entry(title, identity, release):
        return f"menuentry '{title}' --class os $menuentry_id_option '{identity}-ab' {{\n\tlinux\t/boot/vmlinuz-{release} ro\n}}\n"

    header = 'if [ "${next_entry}" ] ; then\n set default="${next_entry}"\n set boot_once=true\nelse\n set default="%s"\nfi\n'
    kinds = [
        entry(f"Linux {one} {kind}", f"gnulinux-{one}-{kind}", one)
        for one in releases
        for kind in ("recovery", "advanced")
    ]
    menu = (
        [
            entry("Linux", "gnulinux-simple", releases[0]),
            "submenu 'More' $menuentry_id_option 'gnulinux-advanced-ab' {\n",
            *kinds,
            "}\n",
        ]
        if releases
        else ["blscfg\n"]
    )
    return "".join([header % default, "function load_video {\n insmod all_video\n}\n", *menu])


def debians(default="0", *releases):
    tools = {f"usr/sbin/{name}": "" for name in ("grub-reboot", "update-grub")}
    return {
        **tools,
        "proc/cmdline": f"BOOT_IMAGE=/vmlinuz-{OLD} ro",
        "boot/grub/grub.cfg": config(default, *releases or (NEW, OLD)),
    }


SKIPS_INITRD = '\tif [ "${initrdfail}" = 1 ]; then\n\t\tinitrd /initrd.img\n\tfi\n'


def with_line(line, default="0"):
    """In each entry."""
    return {**debians(), "boot/grub/grub.cfg": config(default, NEW, OLD).replace("\tlinux\t", f"{line}\tlinux\t")}


def name_of(release):
    return f"gnulinux-advanced-ab>gnulinux-{release}-advanced-ab"


BLS = {
    "usr/sbin/grub2-reboot": "",
    "boot/grub2/grub.cfg": config("${saved_entry}"),
    "boot/grub2/grubenv": f"# GRUB Environment Block\nsaved_entry=id-{OLD_EL}\n####",
    **{
        f"boot/loader/entries/id-{one}.conf": f"title EL\nlinux /vmlinuz-{one}\n"
        for one in (OLD_EL, NEW_EL, "0-rescue-99")
    },
}


@pytest.mark.parametrize(
    ("default", "release"),
    [("0", NEW), ("1>3", OLD), (name_of(OLD), OLD), (f"More>Linux {OLD} advanced", OLD), ("gone", NEW)],
)
def test_grubs_default_by_number_title_or_id(tmp_path, default, release):
    menu = grub.menu(System(write_tree(tmp_path, debians(default))))

    assert (menu.release_of(menu.default), menu.name_of(OLD), menu.name_of(FIX)) == (release, name_of(OLD), None)


def test_entries_in_files_of_their_own(tmp_path):
    menu = grub.menu(System(write_tree(tmp_path, BLS)))

    assert (menu.release_of(menu.default), menu.release_of("0"), menu.name_of(NEW_EL)) == (
        OLD_EL,
        None,
        f"id-{NEW_EL}",
    )


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        (debians(), None),
        ({}, "isn't GRUB 2"),
        (
            {**debians(), "sys/firmware/efi/efivars/LoaderInfo-4a67": "\6\0systemd-boot 255".encode("utf-16-le")},
            "isn't GRUB 2",
        ),
        (debians("0", NEW), "no entry"),
        ({**debians(), "proc/cmdline": "root=/dev/vda1"}, "BOOT_IMAGE"),
        ({**debians(), "usr/sbin/flash-kernel": ""}, "flash-kernel"),
        ({**debians(), "usr/sbin/flash-kernel": "", "sys/firmware/efi/systab": ""}, None),
        (with_line(SKIPS_INITRD), None),
        (with_line(SKIPS_INITRD, "${saved_entry}"), "GRUB_FORCE_PARTUUID"),
        (with_line("\tsavedefault\n"), None),
        (with_line("\tsavedefault\n", "${saved_entry}"), "GRUB_SAVEDEFAULT"),
        (with_line("function savedefault {\n}\n", "${saved_entry}"), None),
        (debians(name_of(OLD)), "fixes the default"),
        (debians("0", "6.14.0-1012-aws", OLD), "fixes the default"),
    ],
)
def test_boot_loaders_that_cant_be_steered(tmp_path, monkeypatch, files, problem):
    system = System(write_tree(tmp_path, files))
    monkeypatch.setattr(kernel, "System", lambda: system)

    found = kernel._boot_problem(grub.menu(system), OLD)

    assert problem in found if problem else found is None


@pytest.mark.parametrize(
    ("answer", "environment", "can"),
    [("ext2", "", True), ("diskfilter", "", False), ("btrfs", "", False), ("btrfs", "env_block=512+1", True)],
)
def test_where_grub_can_forget_a_one_time_entry(tmp_path, answer, environment, can):
    system = Answering(
        write_tree(tmp_path, {"boot/grub2/grubenv": environment}), {"grub2-probe": lambda *_: Output(0, answer)}
    )

    assert grub.can_boot_once(system, "grub2") is can


@pytest.fixture
def told(tmp_path, monkeypatch):
    """What GRUB's tools are told, on a host whose default is saved."""
    commands = []

    def run(*command, **_):
        commands.append(" ".join(command))
        if command[0] == "grub2-set-default":
            write_tree(tmp_path, {"boot/grub2/grubenv": f"saved_entry={command[1]}"})
        return Output(0, "")

    write_tree(tmp_path, BLS)
    monkeypatch.setattr(boot_loader, "run", run)
    monkeypatch.setattr(boot_loader, "System", lambda: System(tmp_path))
    return commands


@pytest.mark.parametrize("usual", ["0", "stale", f"id-{OLD_EL}"])
@pytest.mark.parametrize("release", [NEW_EL, OLD_EL])
def test_an_entry_in_a_file_of_its_own_is_chosen_by_its_id(told, release, usual):
    boot_loader.set_default(release, usual)

    assert told == [f"grub2-set-default id-{release}", "sync"]


def test_a_default_that_didnt_take_is_a_failure(told, monkeypatch):
    monkeypatch.setattr(boot_loader, "run", lambda *_, **__: Output(0, ""))

    with pytest.raises(Failure, match="boot-loader"):
        boot_loader.set_default(NEW_EL)


def test_a_kernel_that_got_no_module_is_neither_tried_nor_left_as_the_default(told, tmp_path, monkeypatch):
    def install(_move):
        write_tree(tmp_path, {"boot/grub2/grubenv": f"saved_entry=id-{NEW_EL}"})  # as its RPM does
        raise Failure

    monkeypatch.setattr(kernel, "install", install)
    monkeypatch.setattr(journal, "PATH", str(write_tree(tmp_path, {"journal": json.dumps(JOURNAL)}) / "journal"))
    work = {"rollout": JOURNAL["rollout"], "removes_runfile": False, "packages": []}

    with pytest.raises(Failure):
        upgrade.replace_packages({**work, "kernel": {"old": OLD_EL, "new": NEW_EL}})

    assert (grub.menu(System(tmp_path)).default, [line for line in told if NEW_EL in line]) == (f"id-{OLD_EL}", [])


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({f"boot/initrd.img-{NEW}": None}, "package-install-failed"),
        ({f"var/lib/dkms/mlnx-ofed/kernel-{OLD}-{os.uname().machine}": Link("1")}, "module-missing-for-kernel"),
        ({**SECURE_BOOT, **running(NEW)}, "secure-boot-unsigned"),
    ],
)
def test_what_else_a_kernel_needs_before_it_is_booted(tmp_path, monkeypatch, files, code):
    system = System(write_tree(tmp_path, {f"boot/initrd.img-{release}": "" for release in (OLD, NEW)}, files))
    monkeypatch.setattr(kernel, "System", lambda: system)

    with pytest.raises(Failure, match=code):
        kernel._confirm_bootable({"old": OLD, "new": NEW}, Output(0, ""))


@pytest.mark.parametrize(
    ("path", "is_loaded", "is_known", "is_lost"),
    [
        ("extra/lustre/lnet-core.ko.xz", True, False, True),
        ("weak-updates/lnet_core.ko", True, False, True),
        ("updates/lnet_core.ko", True, True, False),
        ("updates/lnet_core.ko", False, False, False),
        ("kernel/net/lnet_core.ko", True, False, False),
    ],
)
def test_an_added_module_that_is_loaded_must_be_there(tmp_path, monkeypatch, path, is_loaded, is_known, is_lost):
    def modinfo(arguments, _):
        return Output(int(not is_known or arguments != ("-k", NEW, "lnet_core")), "")

    files = {
        f"usr/lib/modules/{OLD}/modules.dep": f"{path}: kernel/a.ko",
        "sys/module/lnet_core/initstate": "live" if is_loaded else None,
    }
    system = Answering(write_tree(tmp_path, files), {"modinfo": modinfo})
    monkeypatch.setattr(kernel, "System", lambda: system)

    with pytest.raises(Failure, match="module-missing-for-kernel") if is_lost else contextlib.nullcontext():
        kernel._confirm_bootable({"old": OLD, "new": NEW}, Output(0, ""))


def test_packages_named_after_the_old_kernel_get_successors_that_a_rollback_knows():
    carried = ["linux-modules-extra", "lustre-client-modules"]
    stems = [*carried, "linux-image-unsigned", "linux-modules-nvidia-580-server", "gone"]
    installed = [f"{stem}-{OLD}" for stem in stems]
    manager = SimpleNamespace(
        request={"kernel": NEW, "headers": []},
        installed=lambda: installed,
        versions=lambda names: [(name, "1") for name in names if "gone" not in name],
        replace=lambda _pinned, others, *_: Output(0, " ".join([f"linux-image-{NEW}", *others])),
        removals=lambda _: set(),
        additions=lambda text: set(text.split()),
        resume=lambda: None,
        hold=lambda _: Output(0, ""),
        install=lambda _pinned, names: installed.extend(names),
    )
    packages = kernel_packages._Deb(manager, OLD, {})
    before = packages.installed()

    packages.install()

    added = [f"{stem}-{NEW}" for stem in ("linux-image", *carried)]
    assert installed[len(stems) :] == sorted({*packages.installed()} - {*before}) == added


@pytest.mark.parametrize("answers", [{}, {"grub2-probe": lambda *_: Output(1, "")}], ids=["missing", "failing"])
def test_a_one_time_entry_isnt_trusted_without_grub_probes_word(tmp_path, answers):
    assert not grub.can_boot_once(Answering(tmp_path, answers), "grub2")


@pytest.fixture
def cloud_image(tmp_path, monkeypatch):
    """Returns our file. update-grub reads it after the image's own settings."""
    ours = tmp_path / grub.DEFAULT_FILE[1:]

    def run(*command, **_):
        if command == ("update-grub",):
            script = f"GRUB_DEFAULT=0 GRUB_FORCE_PARTUUID=ab; [ ! -e {ours} ] || . {ours}; echo $GRUB_DEFAULT $GRUB_FORCE_PARTUUID"
            default, *forced = subprocess.check_output(["sh", "-c", script], text=True).split()
            write_tree(tmp_path, with_line(SKIPS_INITRD * len(forced), default))
        return Output(0, "")

    ours.parent.mkdir(parents=True)
    run("update-grub")
    monkeypatch.setattr(boot_loader, "run", run)
    monkeypatch.setattr(System, "__init__", lambda self, start=System.__init__: start(self, tmp_path))
    monkeypatch.setattr(grub, "DEFAULT_FILE", str(ours))
    (tmp_path / str(tmp_path)[1:]).mkdir(parents=True)
    (tmp_path / str(tmp_path)[1:] / "etc").symlink_to("/etc")  # so that the tree has the file at that path too
    return ours


def test_a_cloud_image_boots_with_its_initrd_for_as_long_as_a_submenu_is_used(cloud_image):
    seen = []
    for release, usual in ((OLD, None), (OLD, "0"), (NEW, "0")):
        boot_loader.set_default(release, usual)
        boot_loader.run("update-grub")  # as any kernel's package does
        seen.append(((menu := grub.menu(System())).default, menu.skips_initrd))

    assert seen == [(name_of(OLD), False), (name_of(OLD), False), ("0", True)]
    assert not cloud_image.exists()


@pytest.mark.parametrize(("release", "stays"), [(OLD, True), (NEW, False)])
def test_uninstall_leaves_a_default_that_keeps_another_kernel_from_booting(cloud_image, tmp_path, release, stays):
    boot_loader.set_default(release)
    write_tree(tmp_path, running(release))

    assert (codes(boot_loader.give_up_default()), cloud_image.exists()) == (["boot-loader"] * stays, stays)


@pytest.mark.parametrize(("saved", "is_held"), [(OLD, True), (NEW, False)])
def test_a_saved_default_on_the_old_kernel_is_a_hold(saved, is_held):
    newer = {f"boot/vmlinuz-{NEW}": "", f"usr/lib/modules/{NEW}/modules.dep": ""}
    host = on_apt(NEW, newer, debians("${saved_entry}"), {"boot/grub/grubenv": f"saved_entry={name_of(saved)}"})

    assert host["held_kernel"] == ({"release": NEW, "holds": ["/boot/grub/grubenv"]} if is_held else None)


def asking(tmp_path, manager, answer):
    answers = {"rpm": lambda *_: Output(0, "kernel-default 6.4.0-1.1\n"), manager: lambda *_: answer}
    return Answering(write_tree(tmp_path, {"var/cache/dnf/a/repodata/repomd.xml": ""}), answers), {"manager": manager}


@pytest.mark.parametrize(
    ("manager", "answer"),
    [
        ("dnf", Output(1, "", "Error: Cache-only enabled but no cache")),
        ("dnf", Output(None, "")),
        ("dnf", Output(0, "")),
        ("zypper", Output(7, "")),
        ("zypper", Output(106, '<solvable edition="6.4.0-1.1" repository="(System Packages)"/>')),
    ],
)
def test_a_query_that_fails_or_finds_nothing_isnt_up_to_date(tmp_path, manager, answer):
    with pytest.raises(kernel_updates.QueryError, match=manager):
        kernel_updates.newest(
            *asking(tmp_path, manager, answer), "6.4.0-1.1.x86_64" if manager == "dnf" else "6.4.0-1-default"
        )


def test_a_query_that_failed_isnt_remembered(tmp_path):
    assert kernel_updates._remembered(*asking(tmp_path, "dnf", Output(1, "")), ["6.4.0-1.1.x86_64"]) is None


def test_zypper_may_skip_another_repository(tmp_path):
    host = asking(tmp_path, "zypper", Output(106, '<solvable edition="6.4.0-2.1" repository="updates"/>'))

    assert kernel_updates.newest(*host, "6.4.0-1-default")["release"] == "6.4.0-2-default"
