"""The GPUs that an operand sees, and the MIG instances on each."""

import json
import re
import subprocess
import sys
from pathlib import Path

# Stands for the state that the GPUs themselves keep.
MIG_FILE = Path("/run/nvidia/validations/lab-mig.json")


def uuids(text):
    return re.findall(r"GPU-[0-9-]{36}", text)


def find():
    try:
        return uuids(subprocess.check_output(["nvidia-smi", "-L"], text=True))
    except FileNotFoundError:
        sys.exit("could not load NVML library: libnvidia-ml.so.1: cannot open shared object file")


def instances():
    return json.loads(MIG_FILE.read_text()) if MIG_FILE.exists() else {}
