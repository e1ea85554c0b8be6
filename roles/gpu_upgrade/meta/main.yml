---
galaxy_info:
  author: The gpuready.nvidia contributors
  description: Move drivers, the toolkit and the GPU Operator to the versions in the inventory
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
