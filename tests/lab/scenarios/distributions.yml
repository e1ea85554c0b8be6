---
# Hosts with their own driver. No real cluster mixes distributions, but each host is configured in its own way.
hosts:
  k3s: {distribution: k3s, control_plane: true, gpus: 2, driver: 580.178.04}
  rke2: {distribution: rke2, data_dir: /srv/rke2, docker: true, gpus: 2, driver: 580.178.04}
  microk8s: {distribution: microk8s, has_admin: true, gpus: 2, driver: 580.178.04}
  k0s: {distribution: k0s, has_admin: true, data_dir: /srv/k0s, gpus: 2, driver: 580.178.04}
