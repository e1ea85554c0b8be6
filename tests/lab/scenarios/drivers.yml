---
# Hosts that came with a driver. Only the first one's works.
hosts:
  kept: {os: ubuntu, gpus: 2, nvswitch: true, driver: 580.126.20}
  mismatch: {gpus: 1, driver: 580.178.04, loaded: 580.126.20}
  no-module: {gpus: 1, driver: 580.178.04}
  unsigned: {gpus: 1, driver: 580.178.04, secure_boot: true}
  nouveau: {gpus: 1, driver: 580.178.04, nouveau: idle}
  off-the-bus: {gpus: 1, driver: 580.178.04}
  old-python: {os: rocky, gpus: 1}
