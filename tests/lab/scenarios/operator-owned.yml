---
# Nodes with no driver and no toolkit, on a system that the operator has a driver image for.
hosts:
  rke2: {distribution: rke2, containerd: newest, control_plane: true, os: ubuntu, gpus: 2}
  k3s: {distribution: k3s, containerd: newest, os: ubuntu, gpus: 2}
