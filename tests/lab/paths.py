"""Where the lab keeps things."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
CHECKOUT = SOURCE.parents[1]
STANDINS = SOURCE / "standins"
# Other people's files and whole recordings, which aren't in the repository. The tests that need them are skipped.
OUTSIDE_DATA = CHECKOUT.parent / "shared/data"

BUILD = CHECKOUT / ".build"
KUBERNETES = BUILD / "kubernetes"
DEBIAN = BUILD / "lab-debian"
OLDEST_PYTHON, OLDEST_CORE, NEWEST_CORE = (BUILD / name for name in ("oldest-python", "oldest-core", "newest-core"))
IMAGES = BUILD / "lab-images"

# What callers of a running lab read: its inventory, keys and logs. Each of pytest's workers has a lab of its own.
STATE = Path(os.environ.get("GPUREADY_LAB_STATE", BUILD / "lab")).absolute()
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    STATE = STATE.with_name(f"{STATE.name}-{worker}")
INVENTORY = STATE / "inventory.yml"
KUBECONFIG = STATE / "kubeconfig"
RECORD = STATE / "running.json"
READY = STATE / "ready"
LOG = STATE / "lab.log"

# A tmpfs that only the lab's mount namespace sees, so it vanishes with the lab.
SCRATCH = Path("/run/lab")
