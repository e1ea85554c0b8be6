"""The chart that a lab installs, and the images that its pods run.

The stand-in programs go by the real images' names and commands, so NVIDIA's own chart and operator
run on them too. Variables supply those, and the real operands; docs/testing.md describes them.
"""

import os
import re
import shutil
from pathlib import Path

import yaml

from lab import images, paths
from lab.archive import contents
from lab.shell import run, write

CHART, OLDER_CHART = paths.STATE / "chart", paths.STATE / "older-chart"
MIRROR = "mirror.invalid/gpu"  # every image is there too
SPARE_SAMPLE = "nvcr.io/nvidia/gpu-operator:v26.3.3"
DCGM_IMAGE = "nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04"
PLUGIN_CHART = paths.STATE / "plugin-chart"
REAL_CRDS = paths.OUTSIDE_DATA / "upstream/v26.7.0/crds"

# Command in the real image: the stand-in's module.
PROGRAMS = {
    "dcgm-exporter": "idle",
    "gpu-feature-discovery": "gfd",
    "gpu-kubelet-plugin": "dra_driver",
    "gpu-operator": "gpu_operator",
    "nfd-gc": "idle",
    "nfd-master": "nfd_master",
    "nfd-worker": "nfd_worker",
    "nvidia-device-plugin": "device_plugin",
    "nvidia-driver": "driver",
    "nvidia-mig-manager": "mig_manager",
    "nvidia-toolkit": "toolkit",
    "nvidia-validator": "validator",
    "olm": "olm",
}

# The stand-ins label their nodes themselves, which really is the right of NFD's master.
MAY_LABEL = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: lab-nfd-worker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-node-feature-discovery}
subjects: [{kind: Group, apiGroup: rbac.authorization.k8s.io, name: "system:serviceaccounts:{{ .Release.Namespace }}"}]
"""
# The real chart gives a driver a minute before it is first probed.
QUICK_PROBE = {"driver": {"startupProbe": {"initialDelaySeconds": 1, "periodSeconds": 2}}}
# The lab has no program for ComputeDomains, and its exporter is a stand-in.
WITHOUT_DRA_EXTRAS = {"draDriver": {"computeDomains": {"enabled": False}}, "dcgmExporter": {"enabled": False}}
# The real upgrade controller looks at its nodes only every two minutes.
UPGRADE_SECONDS = 900 if os.environ.get("GPUREADY_LAB_OPERATOR") else 120
# BusyBox's shell prefers its own dmesg, which would read the log of the machine under the lab.
_SHELL = """#!/bin/sh
[ "$1" != -c ] || { script="dmesg() { cut -d '>' -f 2- /proc/driver/lab/kmsg; }; $2"; shift 2; set -- -c "$script" "$@"; }
exec /bin/sh "$@"
"""
_WITH_IMAGES = ("operator", "validator", "driver", "toolkit", "devicePlugin", "gfd", "dcgmExporter", "migManager")
_DRIVERS_SYSTEMS = ("ubuntu24.04", "rocky9")  # NVIDIA has no image for Debian


def supplied(name):
    """The paths of the newer and the older real release, where they are given."""
    given = os.environ.get(f"GPUREADY_LAB_{name}", "").split(":")
    return [Path(each) if each else None for each in [*given, ""][:2]]


def _prepare(target, real, version, driver):
    if real:
        shutil.copytree(real, target)
        write(target / "templates/lab.yaml", MAY_LABEL)
        return
    shutil.copytree(paths.STANDINS / "chart", target)
    for name in ("Chart.yaml", "values.yaml"):
        write(target / name, (target / name).read_text().replace("v26.7.0", version).replace("595.91.07", driver))
    if (crds := REAL_CRDS.parents[1] / version / "crds").is_dir():
        shutil.rmtree(target / "crds")
        shutil.copytree(crds, target / "crds", copy_function=shutil.copyfile)
        (target / "crds").chmod(0o755)


def prepare_chart():
    newer, older = supplied("CHART")
    _prepare(CHART, newer, "v26.7.0", "595.91.07")
    _prepare(OLDER_CHART, older, "v25.3.0", "570.124.06")
    shutil.copytree(supplied("PLUGIN_CHART")[0] or paths.STANDINS / "plugin-chart", PLUGIN_CHART)


def _with_mirror(names):
    return sorted({*names, *(f"{MIRROR}/{name.partition('/')[2]}" for name in names)})


def _image_names(chart):
    values = yaml.safe_load((chart / "values.yaml").read_text())
    release = yaml.safe_load((chart / "Chart.yaml").read_text())["appVersion"]
    parts = [*(values[name] for name in _WITH_IMAGES), values["driver"].get("manager"), values.get("draDriver")]
    names = [f"{part['repository']}/{part['image']}:{part.get('version', release)}" for part in parts if part]
    return _with_mirror(
        [
            name + suffix
            for name in names
            for suffix in ([f"-{each}" for each in _DRIVERS_SYSTEMS] if "/driver:" in name else [""])
        ]
    )


def _nfd_image_name(chart):
    if (nfd := chart / "charts/node-feature-discovery").exists():
        repository = yaml.safe_load((nfd / "values.yaml").read_text())["image"]["repository"]
        return f"{repository}:{yaml.safe_load((nfd / 'Chart.yaml').read_text())['appVersion']}"
    return "{repository}:{tag}".format_map(
        yaml.safe_load((chart / "values.yaml").read_text())["node-feature-discovery"]["image"]
    )


def _layer(root):
    run("tar", "-C", root, "-cf", root.with_suffix(".tar"), ".")
    return root.with_suffix(".tar")


def _programs():
    root = paths.SCRATCH / "operands"
    shutil.copytree(paths.STANDINS / "operands", root / "opt/operands")
    shutil.copy(paths.STANDINS / "runtimes/labconfig.py", root / "opt/operands")
    driver = yaml.safe_load((CHART / "values.yaml").read_text())["driver"]["version"]
    files = {**contents.modules("modules", driver), **contents.smi(driver), **contents.library(driver)}
    contents.write_files(root / "opt/driver", files)
    write(root / "opt/toolkit/nvidia-container-runtime", contents.program("toolkit", "nvidia-container-runtime"), 0o755)
    write(root / "bin/bash", '#!/bin/sh\nexec sh "$@"\n', 0o755)
    for path in ("opt/toolkit/nvidia-cdi-hook", "usr/bin/driver-manager"):
        write(root / path, "#!/bin/sh\n", 0o755)
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    write(root / "usr/bin/sh", _SHELL, 0o755)
    for command, module in PROGRAMS.items():
        write(root / "usr/bin" / command, f'#!/bin/sh\nexec python3 -u /opt/operands/{module}.py "$@"\n', 0o755)
    return _layer(root)


def _workload_layer(*programs):
    root = paths.SCRATCH / programs[0]
    for name in programs:
        write(root / "usr/bin" / name, contents.program("workloads", name), 0o755)
    return _layer(root)


def _operator_layer(name, program, assets):
    root = paths.SCRATCH / name
    shutil.copytree(assets, root / "opt/gpu-operator")
    write(root / "usr/bin/gpu-operator", program.read_bytes(), 0o755)
    for hook in filter(Path.exists, map(program.with_name, ("manage-crds", "cleanup-gpuclusters"))):
        shutil.copy(hook, root / "usr/bin")
    return _layer(root)


def _real_operands_layer():
    """Each supplied program takes the place of the stand-in that has its name."""
    root = paths.SCRATCH / "real-operands"
    folders = filter(None, os.environ.get("GPUREADY_LAB_OPERANDS", "").split(":"))
    for path in (path for folder in folders for path in Path(folder).iterdir()):
        if path.name == "manifests":
            shutil.copytree(path, root / "opt/validator/manifests")
        else:
            content = path.read_bytes()
            # Nothing can be created in /proc, so the lab's kernel lists its modules at a path of the same length.
            is_mig_parted = path.name == "nvidia-mig-parted"
            write(
                root / "usr/bin" / path.name,
                content.replace(b"/proc/modules", b"/sys/bus/mods") if is_mig_parted else content,
                0o755,
            )
    return [_layer(root)] if root.exists() else []


def _config(name):
    """As the real image's Dockerfile has it."""
    repository = name.rpartition("/")[2].partition(":")[0]
    visible = "all" if repository in ("k8s-device-plugin", "k8s-mig-manager", "dra-driver-nvidia-gpu") else "void"
    series = re.search(r"/gpu-operator[\w-]*:v([0-9]+)\.([0-9]+)", name)
    version = tuple(map(int, series.groups())) if series else None
    # Of the CUDA that the validator's sample is built with: 13.2, 12.9 or 11.7.
    sample = (
        [f"LAB_FIRST_DRIVER={580 if version >= (26, 7) else 525 if version >= (25, 10) else 450}"] if version else []
    )
    return {
        "Env": ["PATH=/usr/bin:/bin", "HOME=/", f"NVIDIA_VISIBLE_DEVICES={visible}", *sample],
        "Entrypoint": ["dcgm-exporter"],
        "User": {"node-feature-discovery": "65534", "gpu-operator": "1000:1000"}.get(repository, ""),
    }


def write_images(target):
    common = [images.BUSYBOX_LAYER, images.PYTHON_LAYER, _programs(), *_real_operands_layer()]
    sample = _workload_layer("vectorAdd")
    layers = dict.fromkeys(_with_mirror([SPARE_SAMPLE]), (*common, sample))
    layers |= dict.fromkeys(_with_mirror([DCGM_IMAGE]), (*common, _workload_layer("dcgmi", "all_reduce_perf")))
    for chart, program, assets in zip(
        (OLDER_CHART, CHART), supplied("OPERATOR")[::-1], supplied("OPERATOR_ASSETS")[::-1], strict=True
    ):
        own = [_operator_layer(f"operator-of-{chart.name}", program, assets)] if program else []
        for name in (*_image_names(chart), *_with_mirror([_nfd_image_name(chart)])):
            layers[name] = (*common, sample, *own) if "/gpu-operator" in name else common
    alike = {}
    for name, files in layers.items():
        alike.setdefault(repr((files, _config(name))), []).append(name)
    pause = {"Entrypoint": ["/bin/sh", "-c", "trap 'exit 0' TERM; sleep 2147483647 & wait"]}
    operands = [(names, layers[names[0]], _config(names[0])) for names in alike.values()]
    images.write_archive(target, [([images.PAUSE_IMAGE], [images.BUSYBOX_LAYER], pause), *operands])
