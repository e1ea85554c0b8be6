"""Stand-in for NVIDIA's DRA driver: publishes a ResourceSlice, and prepares claims for the real kubelet by CDI."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import api
import gpus
import grpc
from idle import stay_healthy
from protobuf import field, fields

DRIVER, KIND, API = "gpu.nvidia.com", "k8s.gpu.nvidia.com/claim", "/apis/resource.k8s.io/v1"
NODE = os.environ["NODE_NAME"]
FOLDER = Path(os.environ["KUBELET_PLUGINS_DIRECTORY_PATH"], DRIVER)
REGISTRATION = Path(os.environ["KUBELET_REGISTRAR_DIRECTORY_PATH"], f"{DRIVER}-reg.sock")


def claims(request):
    """Each one's namespace, uid and name."""
    return [[text.decode() for _number, text in sorted(fields(claim))] for _number, claim in fields(request)]


def prepared(namespace, uid, name):
    """Each claim has a CDI spec of its own, until it is unprepared."""
    allocated = api.get(f"{API}/namespaces/{namespace}/resourceclaims/{name}")["status"]["allocation"]["devices"]
    gpus.write_cdi_spec(f"{KIND}-{uid}", [DEVICES[each["device"]] for each in allocated["results"]], HOOK)
    for result in allocated["results"]:
        where = field(1, result["request"]) + field(2, NODE) + field(3, result["device"])
        yield field(1, where + field(4, f"{KIND}-{uid}={DEVICES[result['device']].uuid}"))


def prepare(request, _context):
    answers = ((uid, b"".join(prepared(namespace, uid, name))) for namespace, uid, name in claims(request))
    return b"".join(field(1, field(1, uid) + field(2, devices)) for uid, devices in answers)


def unprepare(request, _context):
    uids = [uid for _namespace, uid, _name in claims(request)]
    for spec in (spec for uid in uids for spec in Path("/var/run/cdi").glob(f"*{uid}.json")):
        spec.unlink()
    return b"".join(field(1, field(1, uid) + field(2, b"")) for uid in uids)


def serve(path, service, methods):
    handlers = {name: grpc.unary_unary_rpc_method_handler(method) for name, method in methods.items()}
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(service, handlers)])
    server.add_insecure_port(f"unix://{path}")
    server.start()
    return server


def publish():
    devices = [
        {"name": name, "attributes": {"type": {"string": "gpu"}, "uuid": {"string": device.uuid}}}
        for name, device in DEVICES.items()
    ]
    pool = {"name": NODE, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": NODE, "pool": pool, "devices": devices}
    kind = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice"}
    api.apply(f"{API}/resourceslices", {**kind, "metadata": {"name": f"{NODE}-{DRIVER}"}, "spec": spec})


stay_healthy()
listing = subprocess.check_output(["chroot", "/host", "nvidia-smi", "-L"], text=True)
DEVICES = {f"gpu-{device.minor}": device for device in gpus.find(listing)}
gpus.hold(DEVICES.values(), "gpu-kubelet-plugin")
FOLDER.mkdir(exist_ok=True)
# It brings its own hook, so the host needs no toolkit.
HOOK = shutil.copy("/opt/toolkit/nvidia-cdi-hook", FOLDER)
info = field(1, "DRAPlugin") + field(2, DRIVER) + field(3, f"{FOLDER}/dra.sock") + field(4, "v1.DRAPlugin")
servers = [
    serve(
        FOLDER / "dra.sock",
        "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin",
        {"NodePrepareResources": prepare, "NodeUnprepareResources": unprepare},
    ),
    serve(
        REGISTRATION,
        "pluginregistration.Registration",
        {"GetInfo": lambda *_: info, "NotifyRegistrationStatus": lambda *_: b""},
    ),
]
publish()
try:
    signal.pause()
finally:
    for running in servers:
        running.stop(0).wait()
