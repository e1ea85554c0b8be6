---
# Real Debian, and its real NVIDIA packages. With nouveau on the console, no run tries to load them.
hosts:
  gpu-1: {os: trixie, gpus: 1, nouveau: console}
