"""The chart that a lab installs, and the images that its pods run.

The stand-in programs go by the real images' names and commands, so NVIDIA's own chart and operator
run on them too. Three variables supply those; docs/testing.md describes them.
"""

import os
import shutil
from pathlib import Path

import yaml

from lab import images, paths
from lab.archive import contents
from lab.shell import run, write

CHART = paths.STATE / "chart"
REAL_CRDS = paths.CHECKOUT.parent / "shared/data/upstream/v26.7.0/crds"

# Command in the real image: the stand-in's module.
PROGRAMS = {
    "dcgm-exporter": "idle",
    "gpu-feature-discovery": "idle",
    "gpu-operator": "gpu_operator",
    "nfd-gc": "idle",
    "nfd-master": "idle",
    "nfd-worker": "nfd_worker",
    "nvidia-device-plugin": "device_plugin",
    "nvidia-driver": "driver",
    "nvidia-toolkit": "toolkit",
    "nvidia-validator": "validator",
}

# The stand-in worker labels its node itself, which in NFD is the master's right.
NFD_MAY_LABEL = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: lab-nfd-worker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-node-feature-discovery}
subjects: [{kind: ServiceAccount, name: node-feature-discovery, namespace: {{ .Release.Namespace }}}]
"""


def prepare_chart():
    if real_chart := os.environ.get("GPUREADY_LAB_CHART"):
        shutil.copytree(real_chart, CHART)
        write(CHART / "templates/lab.yaml", NFD_MAY_LABEL)
        return
    shutil.copytree(paths.STANDINS / "chart", CHART)
    if REAL_CRDS.is_dir():
        shutil.rmtree(CHART / "crds")
        shutil.copytree(REAL_CRDS, CHART / "crds", copy_function=shutil.copyfile)
        (CHART / "crds").chmod(0o755)


def _image_names():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    release = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    components = [
        values[name] for name in ("operator", "validator", "driver", "toolkit", "devicePlugin", "gfd", "dcgmExporter")
    ]
    return sorted({f"{part['repository']}/{part['image']}:{part.get('version', release)}" for part in components})


def _nfd_image_names():
    for nfd in CHART.glob("charts/node-feature-discovery"):
        repository = yaml.safe_load((nfd / "values.yaml").read_text())["image"]["repository"]
        yield f"{repository}:{yaml.safe_load((nfd / 'Chart.yaml').read_text())['appVersion']}"


def write_images(target):
    root = paths.SCRATCH / "operands"
    shutil.copytree(paths.STANDINS / "operands", root / "opt/operands")
    shutil.copy(paths.STANDINS / "runtimes/labconfig.py", root / "opt/operands")
    driver = yaml.safe_load((CHART / "values.yaml").read_text())["driver"]["version"]
    write(root / "opt/driver/nvidia.ko", contents.module(driver))
    write(root / "opt/driver/usr/bin/nvidia-smi", contents.program("driver", "nvidia-smi", driver), 0o755)
    write(root / "opt/toolkit/nvidia-container-runtime", contents.program("toolkit", "nvidia-container-runtime"), 0o755)
    write(root / "opt/toolkit/nvidia-cdi-hook", "#!/bin/sh\n", 0o755)
    for command, module in PROGRAMS.items():
        write(root / "usr/bin" / command, f"#!/bin/sh\nexec python3 -u /opt/operands/{module}.py\n", 0o755)
    if real_operator := os.environ.get("GPUREADY_LAB_OPERATOR"):
        shutil.copy(real_operator, root / "usr/bin/gpu-operator")
        shutil.copytree(Path(os.environ["GPUREADY_LAB_OPERATOR_ASSETS"]), root / "opt/gpu-operator")
    layer = paths.SCRATCH / "operands.tar"
    run("tar", "-C", root, "-cf", layer, ".")

    # NVIDIA's images set `void`, so that the nvidia runtime gives them no GPU unasked.
    environment = ["PATH=/usr/bin:/bin", "HOME=/", "NVIDIA_VISIBLE_DEVICES=void"]
    operand = {"Env": environment, "Entrypoint": ["dcgm-exporter"]}
    pause = {"Entrypoint": ["/bin/sh", "-c", "trap 'exit 0' TERM; sleep 2147483647 & wait"]}
    images.write_archive(
        target,
        [
            ([images.PAUSE_IMAGE], [images.BUSYBOX_LAYER], pause),
            (_image_names(), [images.BUSYBOX_LAYER, images.PYTHON_LAYER, layer], operand),
            (
                list(_nfd_image_names()),
                [images.BUSYBOX_LAYER, images.PYTHON_LAYER, layer],
                {**operand, "User": "65534"},
            ),
        ],
    )
