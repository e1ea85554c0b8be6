"""Which kernel a host shows to be kept back, and by what."""

import pytest
from ansible_collections.gpuready.nvidia.plugins.module_utils._core.system import Output, System
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.probe import (
    boot,
    grub,
    kernel_updates,
)
from ansible_collections.gpuready.nvidia.plugins.module_utils._host.rules.host import diagnose

from support.hosts import WORKING, Answering, codes, dpkg, probe, write_tree
from support.kernels import DKMS, FIX, FIX_EL, NEW, NEW_EL, OLD, OLD_EL, PIN, debians, name_of, recorded, running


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
