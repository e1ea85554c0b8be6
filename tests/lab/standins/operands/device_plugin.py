"""Stand-in for NVIDIA's device plugin: registers with the real kubelet, and hands out GPUs as it does.

With a CDI strategy it returns only device names, which mean nothing to a runtime without CDI. With
`envvar` it returns device nodes and a variable, which only the nvidia runtime acts on.
"""

import json
import os
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from idle import stay_healthy

SOCKETS = Path("/var/lib/kubelet/device-plugins")
ENDPOINT = "nvidia-gpu.sock"
KIND = "k8s.device-plugin.nvidia.com/gpu"
BY_CDI = "cdi-cri" in os.environ["DEVICE_LIST_STRATEGY"]


def field(number, content):
    """One length-delimited protobuf field, the only kind in these messages."""
    content = content.encode() if isinstance(content, str) else content
    length = [len(content)] if len(content) < 128 else [len(content) & 127 | 128, len(content) >> 7]
    return bytes([number << 3 | 2, *length]) + content


def uuids(text):
    return re.findall(r"GPU-[0-9-]{36}", text)


def device_node(uuid):
    return f"/dev/nvidia{uuid[-1]}"


def find_gpus():
    try:
        return uuids(subprocess.check_output(["nvidia-smi", "-L"], text=True))
    except FileNotFoundError:
        sys.exit("could not load NVML library: libnvidia-ml.so.1: cannot open shared object file")


def write_cdi_spec(gpus):
    hook = os.environ.get("NVIDIA_CDI_HOOK_PATH", "/usr/bin/nvidia-ctk")
    smi = "/usr/bin/nvidia-smi"
    source = smi if os.path.exists(f"/host{smi}") else f"/run/nvidia/driver{smi}"
    spec = {
        "cdiVersion": "0.5.0",
        "kind": KIND,
        "devices": [{"name": gpu, "containerEdits": {"deviceNodes": [{"path": device_node(gpu)}]}} for gpu in gpus],
        "containerEdits": {
            "env": ["NVIDIA_VISIBLE_DEVICES=void"],
            "deviceNodes": [{"path": "/dev/nvidiactl"}],
            "mounts": [{"hostPath": source, "containerPath": smi, "options": ["ro", "bind"]}],
            "hooks": [{"hookName": "createContainer", "path": hook, "args": ["nvidia-ctk", "hook", "update-ldcache"]}],
        },
    }
    Path("/var/run/cdi/k8s.device-plugin.nvidia.com-gpu.json").write_text(json.dumps(spec))


def allocate(request, _context):
    gpus = uuids(request.decode("latin-1"))
    if BY_CDI:
        return field(1, b"".join(field(5, field(1, f"{KIND}={gpu}")) for gpu in gpus))
    nodes = [field(3, field(1, path) + field(2, path) + field(3, "rw")) for path in map(device_node, gpus)]
    return field(1, field(1, field(1, "NVIDIA_VISIBLE_DEVICES") + field(2, ",".join(gpus))) + b"".join(nodes))


def serve(gpus):
    def list_and_watch(_request, context):
        ended = threading.Event()
        context.add_callback(ended.set)
        yield b"".join(field(1, field(1, gpu) + field(2, "Healthy")) for gpu in gpus)
        ended.wait()

    methods = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    }
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)])
    server.add_insecure_port(f"unix://{SOCKETS / ENDPOINT}")
    server.start()
    try:
        with grpc.insecure_channel(
            f"unix://{SOCKETS}/kubelet.sock", [("grpc.default_authority", "localhost")]
        ) as kubelet:
            request = field(1, "v1beta1") + field(2, ENDPOINT) + field(3, "nvidia.com/gpu")
            kubelet.unary_unary("/v1beta1.Registration/Register")(request, wait_for_ready=True)
        # A restarted kubelet removes the socket, which tells plugins to register again.
        while (SOCKETS / ENDPOINT).exists():
            time.sleep(0.5)
    finally:
        server.stop(0).wait()


stay_healthy()
found = find_gpus()
if BY_CDI:
    write_cdi_spec(found)
while True:
    serve(found)
