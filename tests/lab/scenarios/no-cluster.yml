---
hosts:
  gpu-1: {gpus: 1, driver: 580.178.04}
  gpu-2: {gpus: 1, driver: 580.178.04}
