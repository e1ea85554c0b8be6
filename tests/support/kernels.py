"""The files of hosts with several kernels, and of their GRUB."""

import json

from ansible_collections.gpuready.nvidia.plugins.module_utils._host.probe import (
    boot,
)

from support.hosts import VERSION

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


def name_of(release):
    return f"gnulinux-advanced-ab>gnulinux-{release}-advanced-ab"
