"""Stand-in for GPU Feature Discovery: labels the node with its GPUs' model and number, once."""

import glob
import os
import signal

import api
import gpus
from idle import stay_healthy

stay_healthy()
node, product, count = os.environ["NODE_NAME"], "NVIDIA-H100-80GB-HBM3", len(glob.glob("/dev/nvidia[0-9]*"))
if os.environ.get("MIG_STRATEGY") == "single":
    for profile, each in gpus.instances().items():
        product, count = f"{product}-MIG-{profile}", count * each
# The MIG manager is one more pod on each node, so a scenario that wants it sets this label itself.
capable = api.labels(node).get("nvidia.com/mig.capable", "false")
api.label(
    node, {"nvidia.com/gpu.product": product, "nvidia.com/gpu.count": str(count), "nvidia.com/mig.capable": capable}
)
signal.pause()
