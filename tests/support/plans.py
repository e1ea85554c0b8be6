"""The inputs of a plan, for unit tests."""

from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet, host, settings
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.model import PARTS, Member, Observed

from support.hosts import WORKING, probe, toolkit

STOCK = {"handlers": {"runc": ""}, "default": "runc", "cdi": False}
READY = {"handlers": {"runc": "", "nvidia": "/usr/bin/nvidia-container-runtime"}, "default": "runc", "cdi": True}
OUR_VALUES = {
    "driver": {"enabled": False},
    "toolkit": {"enabled": False},
    "cdi": {"enabled": True},
    "nfd": {"enabled": True},
    "gpuready": {"format": 1},
}


def containerd(runtimes=STOCK, **changes):
    return {
        "version": "1.7.24",
        "executable": "/usr/bin/containerd",
        "config": "/etc/containerd/config.toml",
        "config_error": None,
        "configured": runtimes,
        "loaded": runtimes,
        "nvidia_binary_exists": bool(runtimes) and "nvidia" in runtimes["handlers"],
        "restart_spares_containers": True,
        "invocation": "first",
        **changes,
    }


def member(*layers, name="gpu-1", given=None, is_node=True, distribution="containerd", **facts):
    """A host with the files of `layers`, and with what only a running one shows in `facts`."""
    snapshot = {**probe(*layers or [WORKING]), "containerd": containerd(), **facts}
    snapshot["machine"] |= {"hostname": name, "boot_id": f"boot of {name}", "machine_id": f"id of {name}"}
    snapshot["kubernetes"] |= {"distribution": distribution, "is_node": is_node}
    return Member(name, {**settings.defaults(), **(given or {})}, snapshot, snapshot["findings"])


def converged(**changes):
    return member(WORKING, toolkit(), **{"containerd": containerd(READY), **changes})


def node(name="gpu-1", **changes):
    facts = {
        "is_ready": True,
        "has_gpu": False,
        "stage": None,
        "resources": {},
        "runtime": "containerd://1.7.24",
        "proof": None,
    }
    return {"name": name, "machine_id": f"id of {name}", "boot_id": f"boot of {name}", **facts, **changes}


def proven(by):
    return node(
        by.name, has_gpu=True, stage="ready", resources={"nvidia.com/gpu": 1}, proof=host.fingerprint(by.snapshot)
    )


def operator(**changes):
    facts = {"namespace": "gpu-operator", "release": "gpu-operator", "version": "v26.7.0", "runtime_class": "nvidia"}
    return {**facts, "driver": False, "toolkit": False, "cdi": True, **changes}


def cluster(*nodes, **changes):
    classes = {"nvidia": "nvidia"} if changes.get("operator") else {}
    facts = {"kubernetes_version": "v1.34.3", "operator": None, "runtime_classes": classes, "has_nfd": False}
    return {"nodes": list(nodes) or [node()], **facts, **changes}


def release(values=OUR_VALUES, **changes):
    return {"status": "deployed", "chart": "gpu-operator", "version": "v26.7.0", "values": values, **changes}


def observed(*members, **facts):
    return Observed(list(members), members[0].settings, **facts)


def plan(*members, parts=PARTS, **facts):
    return fleet.plan(observed(*members, **facts), parts)
