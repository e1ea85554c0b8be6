---
hosts:
  gpu-1: {control_plane: true, gpus: 2, driver: 580.178.04}
