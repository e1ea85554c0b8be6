"""Stand-in for the driver's container: loads a module, and keeps its files under /run/nvidia/driver.

It doesn't step aside for a host's driver. The real one didn't before operator 1.7, nor does it if nvidia-smi fails.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

from idle import stay_healthy

HOST = Path("/proc/1/root")

if (HOST / "usr/bin/nvidia-smi").exists():
    sys.exit(
        "Unloading NVIDIA driver kernel modules...\nCould not unload NVIDIA driver kernel modules, driver is in use"
    )
if (HOST / "etc/lab-kernel-is-too-new").exists():
    sys.exit("nvidia/nv-pci.c:237:9: error: too few arguments to function\nmake: *** [Makefile:140: modules] Error 2")
# A test writes a pod's name here, to make a fault that ends with that pod.
if (spoilt := HOST / "etc/lab-spoilt-pod").exists():
    if not spoilt.read_text():
        spoilt.write_text(socket.gethostname())
    if spoilt.read_text() in (socket.gethostname(), "any"):
        sys.exit("nvidia/nv-pci.c:1:1: error: stale build tree\nmake: *** [Makefile:140: modules] Error 2")
stay_healthy()
shutil.copytree("/opt/driver", HOST / "run/nvidia/driver", dirs_exist_ok=True)
subprocess.check_call(
    ["chroot", HOST, "/usr/local/sbin/modprobe", "nvidia"], env={**os.environ, "MODULE_FOLDER": "/run/nvidia/driver"}
)
# The real operator's start-up probe looks for the module, and runs nvidia-smi, inside this container.
subprocess.check_call(
    "mount -t tmpfs lab /sys/module && mkdir /sys/module/nvidia && echo 0 > /sys/module/nvidia/refcnt"
    f" && rm -rf /dev/nvidia* && cp -a {HOST}/dev/nvidia* /dev/ && cp /opt/driver/usr/bin/nvidia-smi /usr/bin/",
    shell=True,
)
(HOST / "run/nvidia/validations").mkdir(exist_ok=True)
(HOST / "run/nvidia/validations/.driver-ctr-ready").touch()
signal.pause()
