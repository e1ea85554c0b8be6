---
# One node with a driver of its own and two systems without; the last joins later.
hosts:
  own: {control_plane: true, gpus: 2, driver: 580.178.04}
  ubuntu: {os: ubuntu, gpus: 2}
  rocky: {os: rocky, gpus: 2}
  late: {gpus: 1, driver: 580.178.04}
