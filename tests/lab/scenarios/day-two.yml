---
# Hosts in no cluster: one for each package manager, and three that came with a driver.
hosts:
  rocky: {os: rocky, gpus: 2, nvswitch: true}
  debian: {gpus: 1}
  sles: {os: sles, gpus: 1, secure_boot: true}
  theirs: {os: ubuntu, gpus: 1, nvswitch: true, driver: 580.126.20}
  runfile: {os: ubuntu, gpus: 1, driver: 580.126.20}
  mismatch: {gpus: 1, driver: 580.178.04, loaded: 580.126.20}
