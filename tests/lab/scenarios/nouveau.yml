---
# A node whose console is on nouveau, which only a reboot gets rid of.
hosts:
  cpu-1: {control_plane: true}
  gpu-1: {os: ubuntu, gpus: 2, nouveau: console}
