"""The state of hosts and of the cluster, in forms that are equal when nothing that matters differs."""

import fnmatch
import re

from lab import paths
from lab.client import get, kubectl, sh

# dnf dates its holds, so only they are compared, and not their file. A killed run's lock stays until one needs it.
_FILES = """
cd /; [ ! -e etc/dnf/plugins/versionlock.list ] || echo "$(grep -v '^#' etc/dnf/plugins/versionlock.list | sort | xargs).  dnf's holds"
find etc usr/local usr/share/keyrings boot var/lib/gpuready var/run/cdi/ 2>/dev/null \\
    -name versionlock.list -o -name rollout.lock -o -type f -exec md5sum {} + -o -type l -printf '%l  %p\\n' || true
"""
_PACKAGES = """
if [ -e /etc/rpm/macros ]; then rpm -qa --qf '%{NAME} %{VERSION}\\n'
else dpkg-query -W -f '${Package} ${Version},${db:Status-Want},${db:Status-Status}\\n'; fi
"""
_RUNNING = """
[ ! -d /sys/module/nvidia ] || { cat /sys/module/nvidia/version; nvidia-smi -L; } || true
systemctl list-units --state=active --plain --no-legend 'nvidia*' 'gpuready*' | cut -d' ' -f1
"""
# What Kubernetes keeps changing by itself.
_FLEETING = ("events", "events.events.k8s.io", "componentstatuses", "endpoints", "endpointslices.discovery.k8s.io")


def of_host(name):
    files = (line.split("  ", 1) for line in sh(name, _FILES).splitlines())
    packages = (line.split() for line in sh(name, _PACKAGES).splitlines())
    return {
        **{f"/{path}": content for content, path in files},
        **{f"package {package}": version for package, version in packages},
        "running": sh(name, _RUNNING),
    }


def of_node(name):
    node = get("node", name)
    return {
        **{f"label {key}": value for key, value in node["metadata"]["labels"].items()},
        **{f"annotation {key}": "" for key in node["metadata"].get("annotations", {})},
        "is cordoned": node["spec"].get("unschedulable", False),
        "offers": {
            key: count for key, count in node["status"]["allocatable"].items() if "nvidia" in key and count != "0"
        },
    }


def of_cluster():
    kinds = [
        each for each in kubectl("api-resources", "--verbs=list", "--output=name").split() if each not in _FLEETING
    ]
    found = [{**each["metadata"], "kind": each["kind"]} for each in get(",".join(kinds), "--all-namespaces")["items"]]
    found = [each for each in found if each.get("namespace") != "kube-node-lease"]
    objects = {f"{each['kind']} {each.get('namespace', '')}/{each['name']}": each["uid"] for each in found}
    nodes = (each["name"] for each in found if each["kind"] == "Node")
    return {**objects, **{f"{name}: {key}": value for name in nodes for key, value in of_node(name).items()}}


def differences(before, after):
    return {key: (before.get(key), after.get(key)) for key in {*before, *after} if before.get(key) != after.get(key)}


def of_everything(*hosts):
    return {**{f"{name}: {key}": each for name in hosts for key, each in of_host(name).items()}, **of_cluster()}


def beyond_the_manual(before, after):
    """The differences that the manual doesn't list as left by an uninstall."""
    table = (paths.CHECKOUT / "docs/uninstall.md").read_text().partition("## What stays")[2]
    listed = re.findall(r"`([^`]+)`", "".join(re.findall(r"(?m)^\| [^|]+", table)))
    found = differences(before, after)
    return {key: each for key, each in found.items() if not any(fnmatch.fnmatch(key, f"*{one}*") for one in listed)}
