---
hosts:
  cpu-1: {control_plane: true}
  gpu-1: {os: ubuntu, gpus: 2}
