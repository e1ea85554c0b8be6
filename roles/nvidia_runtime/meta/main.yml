---
galaxy_info:
  author: The gpuready.nvidia contributors
  description: Configure the container runtime for NVIDIA GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
