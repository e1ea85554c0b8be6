"""What the stand-in operator creates for a ClusterPolicy. A unit test holds it to the real one's output."""

DEPLOY_LABELS = (
    *("client", "container-toolkit", "dcgm", "dcgm-exporter", "device-plugin", "driver"),
    *("gpu-feature-discovery", "node-status-exporter", "operator-validator"),
)
HOST_PATHS = {
    "/host": "/",
    "/run/nvidia/validations": "/run/nvidia/validations",
    "/var/lib/kubelet/device-plugins": "/var/lib/kubelet/device-plugins",
    "/var/run/cdi": "/var/run/cdi",
}
AWAIT_TOOLKIT = "until [ -f /run/nvidia/validations/toolkit-ready ]; do sleep .2; done"
STAY = "trap 'exit 0' TERM; sleep 2147483647 & wait"


def _container(name, component, script, **env):
    variables = [{"name": key, "value": value} for key, value in env.items()]
    return {
        "name": name,
        "image": f"{component['repository']}/{component['image']}:{component['version']}",
        "command": ["sh", "-c", script],
        "env": [*variables, {"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "securityContext": {"privileged": True},
        "volumeMounts": [{"name": f"host-{number}", "mountPath": path} for number, path in enumerate(HOST_PATHS)],
    }


def _daemonset(spec, name, selector, init, main, *, runtime_class=True, strategy="RollingUpdate"):
    labels = {"app": name, **spec["daemonsets"]["labels"]}
    pod = {
        "nodeSelector": {f"nvidia.com/{label}": "true" for label in selector},
        "tolerations": spec["daemonsets"]["tolerations"],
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
        pod["runtimeClassName"] = spec["operator"]["runtimeClass"]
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


def _plugin_environment(spec):
    env = {"NVIDIA_VISIBLE_DEVICES": "all", "DEVICE_LIST_STRATEGY": "envvar"}
    if spec["cdi"]["enabled"]:
        env["DEVICE_LIST_STRATEGY"] = "cdi-annotations,cdi-cri"
        if spec["toolkit"]["enabled"]:
            env["NVIDIA_CDI_HOOK_PATH"] = "/usr/local/nvidia/toolkit/nvidia-cdi-hook"
    return {**env, **{entry["name"]: entry["value"] for entry in spec["devicePlugin"].get("env", [])}}


def driver_daemonset(spec, name, selector):
    init = [_container("k8s-driver-manager", spec["driver"], "true")]
    main = _container("nvidia-driver-ctr", spec["driver"], "exec nvidia-driver")
    main["startupProbe"] = {"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 60}
    daemonset = _daemonset(spec, name, ["gpu.deploy.driver"], init, main, runtime_class=False, strategy="OnDelete")
    daemonset["metadata"]["labels"] = {
        **daemonset["metadata"]["labels"],
        "app.kubernetes.io/component": "nvidia-driver",
    }
    daemonset["spec"]["template"]["spec"]["nodeSelector"] |= selector
    return daemonset


def daemonsets(spec):
    def validation(component, **env):
        return _container(f"{component}-validation", spec["validator"], "nvidia-validator", COMPONENT=component, **env)

    gate = [_container("toolkit-validation", spec["validator"], AWAIT_TOOLKIT)]
    steps = [
        validation("driver"),
        validation("toolkit", NVIDIA_VISIBLE_DEVICES="all"),
        validation("cuda"),
        validation("plugin"),
    ]
    main = _container("nvidia-operator-validator", spec["validator"], STAY)
    yield _daemonset(spec, "nvidia-operator-validator", ["gpu.deploy.operator-validator"], steps, main)
    if spec["driver"]["enabled"] and not spec["driver"].get("useNvidiaDriverCRD"):
        yield driver_daemonset(spec, "nvidia-driver-daemonset", {})
    if spec["toolkit"]["enabled"]:
        env = {entry["name"]: entry["value"] for entry in spec["toolkit"].get("env", [])}
        main = _container("nvidia-container-toolkit-ctr", spec["toolkit"], "exec nvidia-toolkit", **env)
        selector = ["gpu.deploy.container-toolkit"]
        yield _daemonset(spec, "nvidia-container-toolkit-daemonset", selector, steps[:1], main, runtime_class=False)
    if spec["devicePlugin"]["enabled"]:
        plugin = spec["devicePlugin"]
        main = _container("nvidia-device-plugin", plugin, "exec nvidia-device-plugin", **_plugin_environment(spec))
        yield _daemonset(spec, "nvidia-device-plugin-daemonset", ["gpu.deploy.device-plugin"], gate, main)
    if spec["gfd"]["enabled"]:
        main = _container("gpu-feature-discovery", spec["gfd"], STAY)
        yield _daemonset(spec, "gpu-feature-discovery", ["gpu.deploy.gpu-feature-discovery"], gate, main)
    if spec["dcgmExporter"]["enabled"]:
        main = _container("nvidia-dcgm-exporter", spec["dcgmExporter"], STAY)
        yield _daemonset(spec, "nvidia-dcgm-exporter", ["gpu.deploy.dcgm-exporter"], gate, main)


def runtime_classes(spec):
    names = [spec["operator"]["runtimeClass"], *(["nvidia-cdi", "nvidia-legacy"] if spec["cdi"]["enabled"] else [])]
    for name in names:
        yield {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}, "handler": name}


def node_labels(labels):
    """The labels that a node lacks. Only NFD's PCI label makes it a GPU node."""
    if labels.get("feature.node.kubernetes.io/pci-10de.present") != "true":
        return {}
    names = ["nvidia.com/gpu.present", *(f"nvidia.com/gpu.deploy.{name}" for name in DEPLOY_LABELS)]
    return {name: "true" for name in names if name not in labels}


def status(nodes, existing):
    """As the real operator does, this says `ready` when there is no GPU node or no pod is wanted."""
    labels = [name for node in nodes for name in node["metadata"]["labels"]]
    counts = [daemonset.get("status", {}) for daemonset in existing]
    if not any(name.startswith("feature.node.kubernetes.io/") for name in labels):
        return "ready", "NFDLabelsMissing"
    if "nvidia.com/gpu.present" not in labels:
        return "ready", "NoGPUNodes"
    if any(count.get("numberUnavailable") for count in counts):
        return "notReady", "OperandNotReady"
    return "ready", "Reconciled"
