---
# Hosts with no driver, one for each package manager and each way of getting a module.
hosts:
  debian: {gpus: 1, nouveau: idle}
  ubuntu: {os: ubuntu, gpus: 2, nvswitch: true}
  signed: {os: ubuntu, gpus: 1, secure_boot: true}
  rocky: {os: rocky, gpus: 2, nvswitch: true}
  sles: {os: sles, gpus: 1, secure_boot: true}
