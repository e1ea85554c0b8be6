"""Clusters with an operator, for unit tests of its plan."""

import yaml
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan import fleet, settings
from ansible_collections.gpuready.nvidia.plugins.plugin_utils._plan.model import Member

from lab import paths
from support import plans
from support.hosts import WORKING, dpkg, pci
from support.steps import helm_of

UPSTREAM = paths.OUTSIDE_DATA / "upstream"
VERSIONS = ("v24.9.2", "v25.3.0", "v25.10.1", "v26.3.3", "v26.7.0")
NFD = "feature.node.kubernetes.io/"
DEPLOY = "nvidia.com/gpu.deploy.driver"
ANY_TAINT = [{"operator": "Exists", "effect": "NoSchedule"}]
DRIVER = {
    "enabled": True,
    "repository": "nvcr.io/nvidia",
    "image": "driver",
    "version": "595.91.07",
    "upgradePolicy": {"autoUpgrade": True},
}


def chart_defaults(version):
    return yaml.safe_load((UPSTREAM / version / "values.yaml").read_text())


def checked(given):
    converted, findings = settings.resolve(given, lambda value: value, "host")
    assert findings == []
    return converted


def bare(name="gpu-1", system=("ubuntu", "24.04"), device="2330", **given):
    files = {
        "etc/os-release": "ID={}\nVERSION_ID={}\n".format(*system),
        "proc/sys/kernel/osrelease": "6.8.0-90-generic",
        "proc/sys/kernel/arch": "x86_64",
        "usr/sbin/update-initramfs": "",
    }
    return plans.member({**files, **dpkg(), **pci(device)}, name=name, given=checked(given))


def own(name="own-1", device="2330", **given):
    """With a driver of its own, on Debian."""
    return plans.member(WORKING, pci(device, driver="nvidia"), name=name, given=checked(given))


def serving(host, labels=None, **changes):
    """The Node of a host that the operator has brought up."""
    machine, has_own = host.snapshot["machine"], host.snapshot["driver"]["state"] != "absent"
    usual = {
        f"{NFD}pci-10de.present": "true",
        f"{NFD}system-os_release.ID": machine["os"],
        f"{NFD}system-os_release.VERSION_ID": machine["os_version"],
        "nvidia.com/gpu.present": "true",
        DEPLOY: str(not has_own).lower(),
    }
    facts = {
        "has_gpu": True,
        "stage": "ready",
        "resources": {"nvidia.com/gpu": 1},
        "labels": {**usual, **(labels or {})},
    }
    return plans.node(host.name, **{**facts, **changes})


def first_run(*hosts, nodes=None, kubernetes="v1.34.3", **facts):
    found = plans.cluster(*nodes or [plans.node(each.name) for each in hosts], kubernetes_version=kubernetes)
    return plans.plan(*hosts, cluster=found, **facts)


def later_run(*hosts, nodes=None, version="v26.7.0", values=None, spec=None, **facts):
    """On an operator with drivers. Without `values` it is someone else's, with the chart's defaults."""
    policy = {
        "metadata": {"name": "cluster-policy"},
        "spec": {"driver": DRIVER, "daemonsets": {"tolerations": ANY_TAINT}, **(spec or {})},
    }
    existing = plans.operator(driver=True, toolkit=True, version=version)
    found = plans.cluster(*nodes or map(serving, hosts), operator=existing)
    return plans.plan(
        *hosts, cluster=found, **{"policy": policy, "release": plans.release(values or {}, version=version), **facts}
    )


def cluster_only(*nodes, given=None, cluster=None, **facts):
    controller = Member("localhost", {**settings.defaults(), **checked(given or {})}, None)
    return fleet.plan(
        plans.observed(controller, cluster=plans.cluster(*nodes, **cluster or {}), is_cluster_only=True, **facts)
    )


def openshift(version, offers=(), examples=(), has_succeeded=True):
    """With NFD running, and that version of the operator subscribed to."""
    subscription = {
        "namespace": "nvidia-gpu-operator",
        "installed": f"gpu-operator-certified.{version}",
        "has_succeeded": has_succeeded,
    }
    subscription["examples"] = {each["kind"]: each for each in examples}
    packages = {
        "gpu-operator-certified": {"offers": list(offers), "subscription": subscription},
        "nfd": {"offers": [], "subscription": None},
    }
    return {
        "version": "4.18.1",
        "is_upgrading": False,
        "driver_toolkit": [],
        "packages": packages,
        "has_nfd_instance": True,
    }


def values_of(result):
    assert not result["refused"], result["findings"]
    return helm_of(result)["release_values"]


def refusals(result):
    return [each["code"] for each in result["findings"] if each["severity"] == "error"]
