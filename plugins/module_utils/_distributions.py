"""One record for each way in which a host runs Kubernetes' containers."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Distribution:
    name: str
    units: tuple[str, ...]  # one of these is active where it is in use
    admin_kubeconfig: str


_KUBEADM_ADMIN = "/etc/kubernetes/admin.conf"

PLAIN = Distribution("containerd", ("containerd",), _KUBEADM_ADMIN)

# Plain containerd comes last: Docker's often runs beside a distribution's own.
DISTRIBUTIONS = (
    Distribution("k3s", ("k3s", "k3s-agent"), "/etc/rancher/k3s/k3s.yaml"),
    Distribution("rke2", ("rke2-server", "rke2-agent"), "/etc/rancher/rke2/rke2.yaml"),
    Distribution(
        "microk8s", ("snap.microk8s.daemon-containerd",), "/var/snap/microk8s/current/credentials/client.config"
    ),
    Distribution("k0s", ("k0sworker", "k0scontroller"), "/var/lib/k0s/pki/admin.conf"),
    Distribution("canonical", ("snap.k8s.containerd",), _KUBEADM_ADMIN),
    Distribution("eks", ("nodeadm-config",), _KUBEADM_ADMIN),
    Distribution("crio", ("crio",), _KUBEADM_ADMIN),
    PLAIN,
)

ADMIN_KUBECONFIGS = tuple(dict.fromkeys(each.admin_kubeconfig for each in DISTRIBUTIONS))
