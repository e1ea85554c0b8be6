---
hosts:
  cpu-1: {control_plane: true}
  gpu-1: {gpus: 1, driver: 580.178.04}
  gpu-2: {gpus: 2, driver: 580.178.04}
  broken-1: {gpus: 1, driver: 580.178.04, loaded: 580.126.20}
