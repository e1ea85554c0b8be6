---
galaxy_info:
  author: The gpuready.nvidia contributors
  description: Install the NVIDIA GPU Operator, and prove that pods get GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
