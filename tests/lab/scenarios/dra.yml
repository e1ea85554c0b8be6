---
hosts:
  gpu-1: {os: ubuntu, control_plane: true, gpus: 2}
