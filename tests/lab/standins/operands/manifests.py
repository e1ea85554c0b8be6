"""What the stand-in operator creates for a ClusterPolicy. A unit test holds it to the real one's output."""

import os

DEPLOY = "nvidia.com/gpu.deploy."
PRESENT = "nvidia.com/gpu.present"
OS_LABELS = [f"feature.node.kubernetes.io/system-os_release.{name}" for name in ("ID", "VERSION_ID")]
DEPLOY_LABELS = (
    *("client", "container-toolkit", "dcgm", "dcgm-exporter", "device-plugin", "driver"),
    *("gpu-feature-discovery", "node-status-exporter", "operator-validator"),
)
# Under OLM a ClusterPolicy names no images, and the operator's environment does.
DEFAULT_IMAGE = os.environ.get("OPERAND_IMAGE")
HOST_PATHS = {
    "/host": "/",
    "/run/nvidia/validations": "/run/nvidia/validations",
    "/var/lib/kubelet/device-plugins": "/var/lib/kubelet/device-plugins",
    "/var/run/cdi": "/var/run/cdi",
}
AWAIT_TOOLKIT = "until [ -f /run/nvidia/validations/toolkit-ready ]; do sleep .2; done"
STAY = "trap 'exit 0' TERM; sleep 2147483647 & wait"


def container(name, component, script, suffix="", **env):
    has_image = component.get("repository")
    variables = [{"name": key, "value": value} for key, value in env.items()]
    return {
        "name": name,
        "image": f"{component['repository']}/{component['image']}:{component['version']}{suffix}"
        if has_image
        else DEFAULT_IMAGE,
        "command": ["sh", "-c", script],
        "env": [*variables, {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "securityContext": {"privileged": True, "runAsUser": 0},
        "volumeMounts": [{"name": f"host-{number}", "mountPath": path} for number, path in enumerate(HOST_PATHS)],
    }


def daemonset(spec, name, selector, init, main, *, runtime_class=True, strategy="RollingUpdate"):
    labels = {"app": name, **spec["daemonsets"].get("labels", {})}
    pod = {
        "nodeSelector": {f"nvidia.com/{label}": "true" for label in selector},
        "tolerations": spec["daemonsets"].get("tolerations", []),
        "hostPID": not runtime_class,  # the driver and the toolkit
        "serviceAccountName": "gpu-operator",
        "initContainers": init,
        "containers": [main],
        "volumes": [
            {"name": f"host-{number}", "hostPath": {"path": path, "type": "DirectoryOrCreate"}}
            for number, path in enumerate(HOST_PATHS.values())
        ],
    }
    if runtime_class:
        pod["runtimeClassName"] = spec["operator"].get("runtimeClass", "nvidia")
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "updateStrategy": {"type": strategy},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def _mig_strategy(spec):
    return spec.get("mig", {}).get("strategy", "single")


def _plugin_environment(spec):
    env = {"NVIDIA_VISIBLE_DEVICES": "all", "DEVICE_LIST_STRATEGY": "envvar", "MIG_STRATEGY": _mig_strategy(spec)}
    if (config := spec["devicePlugin"].get("config", {})).get("name"):
        env["DEFAULT_CONFIG"] = config.get("default", "")
    if spec["cdi"]["enabled"]:
        env["DEVICE_LIST_STRATEGY"] = "cdi-annotations,cdi-cri"
        if spec["toolkit"]["enabled"]:
            env["NVIDIA_CDI_HOOK_PATH"] = "/usr/local/nvidia/toolkit/nvidia-cdi-hook"
    return {**env, **{entry["name"]: entry["value"] for entry in spec["devicePlugin"].get("env", [])}}


def os_tag(labels):
    name, version = (labels.get(each, "") for each in OS_LABELS)
    return name + (version.partition(".")[0] if name in ("rhel", "rocky", "ol") else version)


def driver_daemonset(spec, driver, name, selector, system):
    """`driver` is the ClusterPolicy's section, or an NVIDIADriver's spec, which has tolerations of its own."""
    env = {entry["name"]: entry["value"] for entry in driver.get("env", [])}
    init = [container("k8s-driver-manager", spec["validator"], "true")]
    main = container("nvidia-driver-ctr", driver, "exec nvidia-driver", f"-{system}", **env)
    main["envFrom"] = [{"secretRef": {"name": driver["secretEnv"]}}] if driver.get("secretEnv") else []
    main["startupProbe"] = {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 60}
    made = daemonset(spec, name, ["gpu.deploy.driver"], init, main, runtime_class=False, strategy="OnDelete")
    component = {"app.kubernetes.io/component": "nvidia-driver"}
    made["metadata"]["labels"] |= component
    pod = made["spec"]["template"]["spec"]
    pod["nodeSelector"] |= selector
    apart = {"labelSelector": {"matchLabels": component}, "topologyKey": "kubernetes.io/hostname"}
    pod["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    if "driverType" in driver:
        pod["tolerations"] = driver.get("tolerations", [])
    return made


def daemonsets(spec, system=""):
    def validation(component, **env):
        return container(f"{component}-validation", spec["validator"], "nvidia-validator", COMPONENT=component, **env)

    gate = [container("toolkit-validation", spec["validator"], AWAIT_TOOLKIT)]
    steps = [
        validation("driver"),
        validation("toolkit", NVIDIA_VISIBLE_DEVICES="all"),
        validation("cuda"),
        validation("plugin"),
    ]
    main = container("nvidia-operator-validator", spec["validator"], STAY)
    yield daemonset(spec, "nvidia-operator-validator", ["gpu.deploy.operator-validator"], steps, main)
    if spec["driver"]["enabled"] and not spec["driver"].get("useNvidiaDriverCRD"):
        yield driver_daemonset(spec, spec["driver"], "nvidia-driver-daemonset", {}, system)
    if spec["toolkit"]["enabled"]:
        env = {entry["name"]: entry["value"] for entry in spec["toolkit"].get("env", [])}
        main = container("nvidia-container-toolkit-ctr", spec["toolkit"], "exec nvidia-toolkit", **env)
        selector = ["gpu.deploy.container-toolkit"]
        yield daemonset(spec, "nvidia-container-toolkit-daemonset", selector, steps[:1], main, runtime_class=False)
    if spec["devicePlugin"]["enabled"]:
        plugin = spec["devicePlugin"]
        main = container("nvidia-device-plugin", plugin, "exec nvidia-device-plugin", **_plugin_environment(spec))
        made = daemonset(spec, "nvidia-device-plugin-daemonset", ["gpu.deploy.device-plugin"], gate, main)
        if name := plugin.get("config", {}).get("name"):
            main["volumeMounts"].append({"name": "configs", "mountPath": "/available-configs"})
            made["spec"]["template"]["spec"]["volumes"].append({"name": "configs", "configMap": {"name": name}})
        yield made
    if spec["gfd"]["enabled"]:
        main = container(
            "gpu-feature-discovery",
            spec["gfd"],
            "exec gpu-feature-discovery",
            MIG_STRATEGY=_mig_strategy(spec),
            NVIDIA_VISIBLE_DEVICES="all",
        )
        yield daemonset(spec, "gpu-feature-discovery", ["gpu.deploy.gpu-feature-discovery"], gate, main)
    if spec.get("migManager", {}).get("enabled"):
        config = spec["migManager"].get("config", {}).get("name", "")
        main = container(
            "nvidia-mig-manager",
            spec["migManager"],
            "exec nvidia-mig-manager",
            CONFIG_MAP=config,
            NVIDIA_VISIBLE_DEVICES="all",
        )
        yield daemonset(spec, "nvidia-mig-manager", ["gpu.deploy.mig-manager"], gate, main)
    if spec["dcgmExporter"]["enabled"]:
        main = container("nvidia-dcgm-exporter", spec["dcgmExporter"], STAY)
        yield daemonset(spec, "nvidia-dcgm-exporter", ["gpu.deploy.dcgm-exporter"], gate, main)


def runtime_classes(spec):
    names = [
        spec["operator"].get("runtimeClass", "nvidia"),
        *(["nvidia-cdi", "nvidia-legacy"] if spec["cdi"]["enabled"] else []),
    ]
    for name in names:
        yield {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}, "handler": name}


def node_labels(labels):
    """The patch of a node's labels. Only NFD's PCI label makes it a GPU node, and any other loses its deploy labels."""
    operands = [*DEPLOY_LABELS, *(["mig-manager"] if labels.get("nvidia.com/mig.capable") == "true" else [])]
    erased = {DEPLOY + name: None for name in (*DEPLOY_LABELS, "mig-manager") if DEPLOY + name in labels}
    if labels.get("feature.node.kubernetes.io/pci-10de.present") != "true":
        return erased
    present = {} if PRESENT in labels else {PRESENT: "true"}
    if labels.get(f"{DEPLOY}operands") == "false":
        return {**present, **erased}
    return {**present, **{DEPLOY + name: "true" for name in operands if not labels.get(DEPLOY + name)}}


def mig_label(spec, labels):
    """A node that has no layout is told to have none, which erases one that was made by hand."""
    manager, label = spec.get("migManager", {}), "nvidia.com/mig.config"
    is_default = manager.get("enabled") and manager.get("config", {}).get("default") == "all-disabled"
    return (
        {label: "all-disabled"}
        if is_default and labels.get("nvidia.com/mig.capable") == "true" and not labels.get(label)
        else {}
    )


def status(nodes, existing):
    """As the real operator does, this says `ready` when there is no GPU node or no pod is wanted."""
    labels = [name for node in nodes for name in node["metadata"]["labels"]]
    counts = [each.get("status", {}) for each in existing]
    if not any(name.startswith("feature.node.kubernetes.io/") for name in labels):
        return "ready", "NFDLabelsMissing"
    if "nvidia.com/gpu.present" not in labels:
        return "ready", "NoGPUNodes"
    if any(count.get("numberUnavailable") for count in counts):
        return "notReady", "OperandNotReady"
    return "ready", "Reconciled"
