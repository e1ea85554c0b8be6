"""Stand-in for the driver's container: loads a module, and keeps its files under /run/nvidia/driver.

It doesn't step aside for a host's driver. The real one didn't before operator 1.7, nor does it if nvidia-smi fails.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from idle import stay_healthy

ROOT = Path("/host/run/nvidia/driver")

if Path("/host/usr/bin/nvidia-smi").exists():
    sys.exit(
        "Unloading NVIDIA driver kernel modules...\nCould not unload NVIDIA driver kernel modules, driver is in use"
    )
if Path("/host/etc/lab-kernel-is-too-new").exists():
    sys.exit("nvidia/nv-pci.c:237:9: error: too few arguments to function\nmake: *** [Makefile:140: modules] Error 2")
stay_healthy()
shutil.copytree("/opt/driver", ROOT, dirs_exist_ok=True)
subprocess.check_call(
    ["chroot", "/host", "/usr/local/sbin/modprobe", "nvidia"], env={**os.environ, "MODULE_FOLDER": "/run/nvidia/driver"}
)
Path("/run/nvidia/validations/.driver-ctr-ready").touch()
signal.pause()
