---
galaxy_info:
  author: The gpuready.nvidia contributors
  description: Remove what the collection added to hosts and their cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
