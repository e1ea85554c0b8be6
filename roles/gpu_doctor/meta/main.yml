---
galaxy_info:
  author: The gpuready.nvidia contributors
  description: Find what keeps pods from their GPUs
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
