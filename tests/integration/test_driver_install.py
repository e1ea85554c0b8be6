"""Drivers and the toolkit on bare hosts, by real apt, dnf and zypper. The refusals come first, while the hosts are bare."""

import json
import subprocess

import pytest

from lab import control
from lab.archive import site
from lab.archive.catalog import NEWER, NEXT_BRANCH, OLDER
from lab.client import host_state, module, packages, playbook, put, role_alone, sh
from lab.shell import wait_until

SCENARIO = "bare"
EXPECTED = {"debian": NEXT_BRANCH, "ubuntu": NEWER, "signed": OLDER, "rocky": NEWER, "sles": OLDER}
REPOSITORIES = "ls /etc/apt/sources.list.d /etc/yum.repos.d /etc/zypp/repos.d 2>/dev/null || true"
RECORD = "/var/lib/gpuready/packages.json"
STREAM = "/etc/dnf/modules.d/nvidia-driver.module"
PASSWORD = "hunter2-of-the-proxy"
PROXIED = {"gpuready_mirror": "http://proxied.invalid", "gpuready_proxy": site.URL.replace("://", f"://me:{PASSWORD}@")}


def failure_of(ran, host):
    (line,) = [line for line in ran.output.splitlines() if line.startswith(f"fatal: [{host}]")]
    return json.loads(line.partition(" => ")[2])["findings"][0]


def test_check_mode_changes_nothing():
    before = {host: host_state(host) for host in ("debian", "rocky")}

    ran = playbook("site", "--check", "--diff", "--limit=debian,rocky").succeeded()

    assert "install driver 620 from NVIDIA (open modules, built on the host)" in ran.steps
    assert "+kmod-nvidia-open-dkms 580" in ran.output
    assert {host: host_state(host) for host in before} == before


def test_what_the_repositories_lack_is_refused_before_any_package_changes():
    wishes = {
        "debian": {"nvidia_driver_package_version": "620.1.2"},
        "rocky": {"nvidia_driver_branch": 595},
        "signed": {"nvidia_driver_flavor": "proprietary"},
        "sles": {"nvidia_driver_package_version": NEWER},
        "ubuntu": {"nvidia_driver_branch": "550", "nvidia_driver_ubuntu_packages": ["nvidia-headless-550-server"]},
    }
    sh("ubuntu", "mv /sys/bus/pci/devices/0000:63:00.0 /run/switch")
    before = {host: (packages(host), sh(host, REPOSITORIES)) for host in wishes}

    ran = role_alone("nvidia_driver", wishes)

    sh("ubuntu", "mv /run/switch /sys/bus/pci/devices/0000:63:00.0")
    failures = {host: failure_of(ran, host) for host in wishes}
    assert failures.pop("signed")["code"] == "kernel-headers-unavailable"
    assert {each["code"] for each in failures.values()} == {"package-version-conflict"}, str(failures)
    assert f"nvidia-driver-cuda: 595.91.07, {NEXT_BRANCH}" in failures["debian"]["evidence"]
    assert "no stream 595-open" in failures["rocky"]["cause"]
    assert "retired" in failures["ubuntu"]["cause"]
    assert {host: (packages(host), sh(host, REPOSITORIES)) for host in wishes} == before


@pytest.mark.parametrize("theirs", [None, "[nvidia-driver]\nname=nvidia-driver\nstream=\nprofiles=\nstate=disabled\n"])
def test_a_failed_install_leaves_dnfs_stream_as_it_was(theirs):
    if theirs:
        put("rocky", STREAM, theirs)

    ran = role_alone("nvidia_driver", {"rocky": {"nvidia_driver_package_version": "580.1.2"}})

    assert failure_of(ran, "rocky")["code"] == "package-version-conflict"
    assert sh("rocky", f"cat {STREAM} 2>/dev/null || echo none; rm -f {STREAM}") == (theirs or "none\n")


def test_a_repository_that_doesnt_answer_is_named_and_an_old_record_removes_nothing():
    record = {"format": 1, "parts": {"driver": {"complete": False, "planned": ["linux-image-generic"]}}}
    put("signed", RECORD, json.dumps(record))
    sh("signed", "rm -rf /var/lib/apt/lists/*")
    before = packages("signed")

    ran = role_alone("nvidia_driver", {"signed": {"gpuready_proxy": "http://10.213.0.1:1"}})

    sh("signed", f"rm {RECORD}")
    assert failure_of(ran, "signed")["code"] == "package-repo-broken"
    assert packages("signed") == before


@pytest.mark.parametrize(("is_offered", "code"), [(True, "package-repo-broken"), (False, "package-version-conflict")])
def test_a_silent_distribution_is_blamed_only_for_what_it_might_have_had(is_offered, code):
    """NVIDIA's repository answers. SUSE's has the signed module, and Debian's has what the driver depends on."""
    sources = {"sles": "/etc/zypp/repos.d/os.repo", "debian": "/etc/apt/sources.list"}
    for host, path in sources.items():
        sh(host, f"sed -i s/:{site.PORT}/:1/ {path}; rm -rf /var/cache/zypp/* /var/lib/apt/lists/*")
    unknown = {host: {"nvidia_driver_package_version": f"{EXPECTED[host][:3]}.1.2"} for host in sources}

    ran = role_alone("nvidia_driver", {host: {} if is_offered else unknown[host] for host in sources})

    for host, path in sources.items():
        sh(host, f"sed -i s,:1/,:{site.PORT}/, {path}")
    assert {host: failure_of(ran, host)["code"] for host in sources} == dict.fromkeys(sources, code)


def test_packages_that_give_no_module_are_removed_again():
    empty = {
        "nvidia_driver_ubuntu_install_from_cuda_repo": "yes",
        "nvidia_driver_ubuntu_cuda_package": "cuda-drivers",
        "nvidia_driver_ubuntu_cuda_repo_baseurl": f"{site.URL}/developer.download.nvidia.com/compute/cuda/repos/{{{{ _ubuntu_repo_dir }}}}",
        "nvidia_driver_ubuntu_cuda_keyring_package": "cuda-keyring_1.1-1.deb",
        "nvidia_driver_branch": 620,
        "nvidia_driver_flavor": "open",
    }
    sh("ubuntu", "mv /sys/bus/pci/devices/0000:63:00.0 /run/switch")
    for host in ("debian", "rocky"):
        sh(host, "touch /etc/lab-kernel-is-too-new")
    before = {host: packages(host) for host in ("debian", "rocky")}

    ran = role_alone("nvidia_driver", {"debian": {}, "rocky": {}, "ubuntu": empty})

    sh("ubuntu", "mv /run/switch /sys/bus/pci/devices/0000:63:00.0")
    assert failure_of(ran, "ubuntu")["code"] == "module-missing-for-kernel"
    for host in ("debian", "rocky"):
        sh(host, "rm /etc/lab-kernel-is-too-new")
        assert failure_of(ran, host)["code"] == "driver-build-failed"
        assert "error: too few arguments" in failure_of(ran, host)["evidence"][0]
    assert {host: packages(host) for host in before} == before
    assert [name for name in packages("ubuntu") if "nvidia" in name or "cuda" in name] == []
    assert sh("debian", "dpkg --audit; apt-get -qq check") == ""


def test_an_install_that_dpkg_couldnt_write_down_is_left_to_the_next_run():
    """Which is the run of the tests below."""
    sh("ubuntu", "mkdir /var/lib/dpkg/status-new")

    ran = role_alone("nvidia_driver", {"ubuntu": {}})

    sh("ubuntu", "rmdir /var/lib/dpkg/status-new")
    assert failure_of(ran, "ubuntu")["cause"].endswith("The next run carries on from here.")
    assert sh("ubuntu", "ls /var/lib/dpkg/updates | grep ^0")


@pytest.fixture(scope="module")
def installed(_lab):
    """Every download goes through a proxy with a password, and apt's lock is taken when the run begins."""
    hold_lock = "import fcntl, time; f = open('/var/lib/dpkg/lock-frontend', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); open('/run/locked', 'w'); time.sleep(20)"
    with subprocess.Popen(control.on_host("debian", f'python3 -c "{hold_lock}"')):
        wait_until(lambda: "locked" in sh("debian", "ls /run"), "the lock")
        return playbook("site", "-vvv", gpuready_batch_size="100%", **PROXIED)


def test_each_host_gets_a_working_driver_and_the_toolkit(installed):
    rows = installed.succeeded().table

    assert {host: row["DRIVER"] for host, row in rows.items()} == {
        host: f"{version} (package)" for host, version in EXPECTED.items()
    }
    assert {(row["TOOLKIT"], row["RESULT"]) for row in rows.values()} == {("1.20.0-1", "host ready, no cluster")}
    assert PASSWORD not in installed.output + sh("rocky", "journalctl; cat /etc/yum.repos.d/*")


@pytest.mark.parametrize("host", EXPECTED)
def test_the_host_afterwards(installed, host):
    found = module(host, "host_info", "--become")
    drivers = {name for name, version in found["packages"]["installed"].items() if EXPECTED[host] in version}

    assert found["findings"] == []
    assert [kernel["module"]["version"] for kernel in found["kernels"].values()] == [EXPECTED[host]] * 2
    assert drivers
    assert drivers <= set(found["packages"]["holds"])
    assert found["fabric"]["manager_version"] == (EXPECTED[host] if host in ("ubuntu", "rocky") else None)
    assert [spec["driver_version"] for spec in found["toolkit"]["cdi_specs"]] == [EXPECTED[host]]
    assert sh(host, "readlink /dev/char/195:0 /dev/char/511:0; ls /run/lab-persistence-mode").split()[:2] == [
        "/dev/nvidia0",
        "/dev/nvidia-uvm",
    ]


def test_an_upgrade_of_the_system_moves_no_driver_and_no_kernel_that_signed_modules_need(installed):
    assert "nvidia-utils" not in sh("signed", "apt-get --simulate dist-upgrade | grep ^Inst || true")
    assert "linux-image-generic" in sh("signed", "apt-mark showhold")
    assert "linux-image-generic" not in sh("ubuntu", "apt-mark showhold")
    assert "linux-headers-generic" in packages("ubuntu")


def test_a_second_run_changes_nothing(installed):
    before = {host: host_state(host) for host in EXPECTED}

    assert set(playbook("site").succeeded().changed.values()) == {0}
    assert {host: host_state(host) for host in EXPECTED} == before


def test_an_install_waits_for_the_one_that_a_killed_run_left(installed):
    sh("debian", "apt-mark unhold nvidia-container-toolkit; dpkg --remove nvidia-container-toolkit")
    hold_until_someone_waits = """
    flock /run/gpuready.lock timeout 120 sh -c '
        touch /run/held
        until grep -q -e "-> FLOCK.*:$(stat -c %i /run/gpuready.lock) " /proc/locks; do sleep 0.2; done
        ! dpkg --status nvidia-container-toolkit | grep "ok installed"'
    """
    with subprocess.Popen(control.on_host("debian", hold_until_someone_waits)) as earlier:
        wait_until(lambda: "held" in sh("debian", "ls /run").split(), "the lock")
        playbook("site", "--limit=debian", **PROXIED).succeeded()

    assert (earlier.returncode, "nvidia-container-toolkit" in packages("debian")) == (0, True)


@pytest.mark.parametrize(("ours", "flag"), [("linux-headers-generic", "reinstreq"), ("dkms", "ok")])
def test_what_our_install_left_half_unpacked_is_unpacked_again_and_nothing_else(installed, ours, flag):
    def mark(package, status):
        sh("ubuntu", f"sed -i '/^Package: {package}$/,/^Status/s/^Status.*/Status: {status}/' /var/lib/dpkg/status")

    other, record = "nvidia-container-toolkit", json.loads(sh("ubuntu", f"cat {RECORD}"))
    driver = record["parts"]["driver"]
    sh("ubuntu", f"apt-mark unhold {' '.join(driver['holds'])}")
    driver.update(complete=False, planned=driver["packages"], packages=[], holds=[])
    put("ubuntu", RECORD, json.dumps(record))
    mark(ours, f"install {flag} half-installed")
    mark(other, "install reinstreq half-installed")

    ran = playbook("site", "--limit=ubuntu", **PROXIED)

    states = sh("ubuntu", f"dpkg-query --show --showformat='${{db:Status-Status}} ' {ours} {other}")
    mark(other, "install ok installed")
    ran.succeeded()
    assert states.split() == ["installed", "half-installed"]


def test_a_history_that_dnf_left_unfinished_is_set_aside(installed):
    unfinished = """
    rpm --erase nvidia-container-toolkit; rm /var/lib/dnf/history.sqlite*
    python3 -c 'import sqlite3; sqlite3.connect("/var/lib/dnf/history.sqlite").execute("create table trans (id)")'
    """
    sh("rocky", unfinished)

    playbook("site", "--limit=rocky", **PROXIED).succeeded()

    assert {"history.sqlite", "unfinished-history.sqlite"} <= set(sh("rocky", "ls /var/lib/dnf").split())


def test_an_install_that_only_claims_success_fails_with_what_it_said(installed):
    claims = 'case "$*" in *--dry-run*) ;; *" install "*) echo "database or disk is full"; exit 0;; esac'
    sh("sles", "rpm --erase nvidia-container-toolkit; zypper removelock nvidia-container-toolkit")
    put("sles", "/run/zypper", f'#!/bin/sh\n{claims}\nexec /usr/bin/zypper.real "$@"\n')
    sh("sles", "mv /usr/bin/zypper /usr/bin/zypper.real; install /run/zypper /usr/bin/zypper")

    ran = playbook("site", "--limit=sles", **PROXIED)

    sh("sles", "mv /usr/bin/zypper.real /usr/bin/zypper")
    ran.failed_with("hasn't installed nvidia-container-toolkit.", "database or disk is full")
    playbook("site", "--limit=sles", **PROXIED).succeeded()


def test_a_full_boot_partition_keeps_its_images(installed):
    fill = """
    cp -a /boot /run/boot; mount -t tmpfs -o size=64k boot /boot; cp -a /run/boot/. /boot
    cat /dev/zero > /boot/filler || true
    yes '# so that the image grows' | head -c 20000 > /etc/modprobe.d/long.conf
    touch /etc/modprobe.d/gpuready-blacklist.conf
    """
    sh("rocky", fill)

    ran = playbook("site", "--limit=rocky")

    assert ran.failed_with().results == {"rocky": "failed: disk-full"}
    assert sh("rocky", "diff -r /run/boot /boot || true") == "Only in /boot: filler\n"
    sh("rocky", "umount /boot; rm /etc/modprobe.d/long.conf")


def test_an_rpm_host_is_read_the_same_from_its_files_alone(installed):
    sh("rocky", "mkdir /mnt/image; mount --bind / /mnt/image")

    image = module("rocky", "host_info", "--become", root="/mnt/image")

    assert (image["driver"]["state"], image["driver"]["origin"], image["driver"]["version"]) == (
        "healthy",
        "package",
        NEWER,
    )
    assert image["toolkit"]["version"] == "1.20.0-1"
    assert not image["driver"]["smi"]["ran"]
