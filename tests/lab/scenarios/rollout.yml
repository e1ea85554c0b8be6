---
# Three GPU nodes, one of which has an NVSwitch, on the two package managers that have two versions of one branch.
hosts:
  cpu-1: {control_plane: true}
  gpu-1: {os: ubuntu, gpus: 2, nvswitch: true}
  gpu-2: {os: ubuntu, gpus: 2}
  gpu-3: {os: rocky, gpus: 2}
