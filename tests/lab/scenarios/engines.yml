---
# Runtimes with no cluster.
hosts:
  docker: {distribution: docker, gpus: 2, driver: 580.178.04}
  podman: {distribution: podman, gpus: 2, driver: 580.178.04}
  crio: {distribution: crio, gpus: 1, driver: 580.178.04}
  k0s: {distribution: k0s, containerd: newest, gpus: 1, driver: 580.178.04}
  canonical: {distribution: canonical, containerd: newest, gpus: 1, driver: 580.178.04}
  k3s: {distribution: k3s, containerd: newest, gpus: 1, driver: 580.178.04}
