"""cluster_info on a real API server that holds many GPU nodes."""

import sys

from benchmarks.timing import side_by_side
from lab import control, paths
from lab.client import cluster_module, kubectl, sh
from lab.shell import run


def listing(count=1000):
    with control.booted("control-plane"):
        # They would find that the nodes have no kubelets.
        sh("cpu-1", "systemctl stop kube-controller-manager kube-scheduler")
        kubectl("apply", f"--filename={paths.STANDINS / 'chart/crds'}")
        print(run(*control.inside(sys.executable, "-m", "benchmarks.populate", count), timeout=3600), end="")
        found = cluster_module("cluster_info")
        print(f"  ready, as cluster_info says: {sum(node['stage'] == 'ready' for node in found['nodes'])}")
        kubeconfig = f"kubeconfig={paths.KUBECONFIG}"
        commands = {
            "kubectl get": ("kubectl", f"--{kubeconfig}", "get", "nodes,pods,ds", "--all-namespaces", "--output=json"),
            "cluster_info": ("ansible", "localhost", "-m", "gpuready.nvidia.cluster_info", "-a", kubeconfig),
        }
        side_by_side(commands, rounds=3)
