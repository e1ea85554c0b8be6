"""Stand-in for Node Feature Discovery: labels the node from its PCI devices and its OS."""

import os
import signal
from pathlib import Path

import api
from idle import stay_healthy

stay_healthy()
release = dict(line.partition("=")[::2] for line in Path("/host-etc/os-release").read_text().splitlines())
features = {
    f"system-os_release.{key}": release[key].strip('"')
    for key in ("ID", "VERSION_ID", "OSTREE_VERSION")
    if key in release
}
features["system-os_release.VERSION_ID.major"] = features["system-os_release.VERSION_ID"].partition(".")[0]
features["kernel-version.full"] = os.uname().release.replace("+", "_").strip("_")
for vendor in Path("/host-sys/bus/pci/devices").glob("*/vendor"):
    features[f"pci-{vendor.read_text().strip().removeprefix('0x')}.present"] = "true"
labels = {f"feature.node.kubernetes.io/{name}": value for name, value in features.items()}
api.label(os.environ["NODE_NAME"], labels)
signal.pause()
