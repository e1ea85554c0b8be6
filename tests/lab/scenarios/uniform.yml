---
# Nodes of one system, for which one ClusterPolicy's driver will do.
hosts:
  gpu-1: {control_plane: true, os: ubuntu, gpus: 2}
  gpu-2: {os: ubuntu, gpus: 2}
