"""site on a fleet that it has nothing to do on."""

import yaml

from benchmarks.timing import as_released, once, side_by_side
from lab import control, paths, released, scenario
from lab.archive.catalog import NEWER
from lab.client import apply, kubectl, playbook

SITE = ("ansible-playbook", "gpuready.nvidia.site", "--forks=8")


def _ping():
    play = paths.STATE / "ping.yml"
    play.write_text(yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.ping": {}}]}]))
    return ("ansible-playbook", play, "--forks=8")


def _booted(hosts):
    return control.booted(scenario.of_hosts(hosts))


def _gpu_hosts(count):
    return {f"gpu-{number}": {"gpus": 1, "driver": NEWER} for number in range(1, count + 1)}


def of_hosts(count=8):
    print(f"{count} converged hosts, and no cluster")
    with _booted(_gpu_hosts(count)):
        playbook("site", "--forks=8", gpuready_batch_size="100%").succeeded()
        side_by_side(
            {"one ping": _ping(), "site": SITE, "site, as released": as_released(SITE)}, rounds=5 if count <= 16 else 1
        )
        calls = playbook("site", "-vvv").succeeded().output.count("Using module file")
        print(f"  module calls a host: {calls / count:g}")


def _read_only_kubeconfig():
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    apply(
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {"name": "reader"},
            "rules": [rule],
        }
    )
    kubectl("create", "serviceaccount", "reader")
    kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--serviceaccount=default:reader")
    config = yaml.safe_load(paths.KUBECONFIG.read_text())
    config["users"][0]["user"] = {"token": kubectl("create", "token", "reader").strip()}
    (path := paths.STATE / "reader.kubeconfig").write_text(yaml.safe_dump(config))
    return path


def with_a_cluster(count=3):
    print(f"{count} converged nodes, with a kubeconfig that may write nothing")
    with _booted({"cpu-1": {"control_plane": True}, **_gpu_hosts(count)}):
        playbook("site", "--forks=8", gpuready_batch_size="100%", gpu_operator_timeout=600).succeeded()
        hosts_only = (*SITE, f"--inventory={_workers_alone()}")
        whole = (
            *SITE,
            "--extra-vars=gpu_operator_test=never",
            f"--extra-vars=gpuready_kubeconfig={_read_only_kubeconfig()}",
        )
        commands = {"host-only": hosts_only, "with the cluster": whole}
        alone, together = side_by_side(commands, rounds=5).values()
        # That version derives other Helm values, so it must converge the cluster itself.
        playbook("site", "--forks=8", env=released.environment(), gpuready_allow_disruption=True).succeeded()
        commands = {f"{name}, as released": as_released(command) for name, command in commands.items()}
        released_alone, released_together = side_by_side(commands, rounds=5).values()
        print(
            f"  the cluster adds {together - alone:.1f} s, and as released {released_together - released_alone:.1f} s"
        )


def on_the_controller(count=500):
    """One host under many names, as no machine of two cores carries 500."""
    print(f"the controller's CPU for each of {count} converged hosts")
    with _booted(_gpu_hosts(1)):
        playbook("site").succeeded()
        inventory = yaml.safe_load(paths.INVENTORY.read_text())
        (host,) = inventory["all"]["hosts"].values()
        inventory["all"]["hosts"] = {f"gpu-{number}": dict(host) for number in range(1, count + 1)}
        (path := paths.STATE / "many.yml").write_text(yaml.safe_dump(inventory))
        for name, command in {"one ping": _ping(), "site": SITE, "site, as released": as_released(SITE)}.items():
            print(f"  {name:<32} {once((*command, f'--inventory={path}')).cpu_seconds / count:6.3f} s", flush=True)


def _workers_alone():
    inventory = yaml.safe_load(paths.INVENTORY.read_text())
    del inventory["all"]["hosts"]["cpu-1"]
    (path := paths.STATE / "workers.yml").write_text(yaml.safe_dump(inventory))
    return path
