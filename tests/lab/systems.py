"""The operating systems that a host is presented as. All are the one Debian image, with their own package manager."""

import os
from dataclasses import dataclass

MACHINE = os.uname().machine
DEB_ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[MACHINE]


@dataclass(frozen=True)
class System:
    manager: str
    release: str
    kernels: tuple[str, ...]  # the one that runs, and perhaps a newer one that is installed


# These are the real thing, on an image of their own, with the kernel that Debian's archive has.
REAL_DEBIAN = {"bookworm": 12, "trixie": 13}


def debian(codename, kernel):
    return System("apt", f'ID=debian\nVERSION_ID="{REAL_DEBIAN[codename]}"\nVERSION_CODENAME={codename}\n', (kernel,))


SYSTEMS = {
    "debian": debian("trixie", f"6.12.48+deb13-{DEB_ARCHITECTURE}"),
    "ubuntu": System(
        "apt", 'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\n', ("6.8.0-90-generic", "6.8.0-100-generic")
    ),
    "rocky": System(
        "dnf",
        'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="9.6"\nPLATFORM_ID="platform:el9"\n',
        (f"5.14.0-570.12.1.el9_6.{MACHINE}", f"5.14.0-570.25.1.el9_6.{MACHINE}"),
    ),
    "sles": System("zypper", 'ID="sles"\nID_LIKE="suse"\nVERSION_ID="15.6"\n', ("6.4.0-150600.23.25-default",)),
}
