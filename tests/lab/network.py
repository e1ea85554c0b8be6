"""One bridge in the controller's namespace, and a namespace for each host. None has a default route."""

from lab.scenario import CONTROLLER_ADDRESS
from lab.shell import run

API_SERVICE_ADDRESS = "10.215.0.1"


def _ip(commands, *options):
    run("ip", *options, "-batch", "-", input="\n".join(commands))


def connect(scenario):
    _ip(
        [
            "link set lo up",
            "link add lab0 type bridge",
            f"address add {CONTROLLER_ADDRESS}/24 dev lab0",
            "link set lab0 up",
        ]
    )
    for host in scenario.hosts:
        _ip(
            [
                f"netns add {host.name}",
                f"link add host{host.number} type veth peer name eth0 netns {host.name}",
                f"link set host{host.number} master lab0 up",
            ]
        )
        commands = ["link set lo up", f"address add {host.address}/24 dev eth0", "link set eth0 up"]
        commands += [f"route add {other.pod_network} via {other.address}" for other in scenario.hosts if other != host]
        # There is no kube-proxy. Pods reach the API because the control plane holds its service address.
        if host.control_plane:
            commands.append(f"address add {API_SERVICE_ADDRESS}/32 dev lo")
        elif scenario.control_plane:
            commands.append(f"route add {API_SERVICE_ADDRESS}/32 via {scenario.control_plane.address}")
        _ip(commands, "-netns", host.name)
