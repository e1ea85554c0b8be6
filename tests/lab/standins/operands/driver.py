"""Stand-in for the driver's container: loads a module, and keeps its files under /run/nvidia/driver, off the host's paths."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from idle import stay_healthy

ROOT = Path("/host/run/nvidia/driver")

stay_healthy()
shutil.copytree("/opt/driver", ROOT, dirs_exist_ok=True)
subprocess.check_call(
    ["chroot", "/host", "/usr/local/sbin/modprobe", "nvidia"], env={**os.environ, "MODULE_FOLDER": "/run/nvidia/driver"}
)
Path("/run/nvidia/validations/.driver-ctr-ready").touch()
signal.pause()
