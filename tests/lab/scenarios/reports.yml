---
# A node for each way in which an operator that was installed with its defaults gets stuck.
hosts:
  own-driver: {control_plane: true, os: ubuntu, gpus: 1, driver: 580.178.04}
  new-kernel: {os: ubuntu, gpus: 1}
  rke2: {distribution: rke2, os: ubuntu, gpus: 1}
