"""What GRUB is read to boot, and what it is told in a kernel update."""

import contextlib
import json
import os
import subprocess
from types import SimpleNamespace

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.findings import Failure
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.system import Output, System
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.packages import kernel as kernel_packages
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.probe import (
    grub,
    journal,
)
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.steps import grub as boot_loader
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.steps import kernel, upgrade

from support.day_two import JOURNAL
from support.drivers import SECURE_BOOT
from support.hosts import Answering, Link, codes, write_tree
from support.kernels import (
    FIX,
    NEW,
    NEW_EL,
    OLD,
    OLD_EL,
    config,
    debians,
    name_of,
    running,
)

SKIPS_INITRD = '\tif [ "${initrdfail}" = 1 ]; then\n\t\tinitrd /initrd.img\n\tfi\n'


def with_line(line, default="0"):
    """In each entry."""
    return {**debians(), "boot/grub/grub.cfg": config(default, NEW, OLD).replace("\tlinux\t", f"{line}\tlinux\t")}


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
