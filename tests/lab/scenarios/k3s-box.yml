---
hosts:
  gpu-1: {os: ubuntu, distribution: k3s, control_plane: true, gpus: 2}
