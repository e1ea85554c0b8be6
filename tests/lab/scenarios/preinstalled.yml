---
# Two GPUs, so that a pod given all of them is told apart from a pod given one.
hosts:
  cpu-1: {control_plane: true}
  gpu-1: {gpus: 2, driver: 580.178.04}
