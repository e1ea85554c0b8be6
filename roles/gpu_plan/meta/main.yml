---
galaxy_info:
  author: The gpuready.nvidia contributors
  description: Observe hosts and their cluster, and print what the other roles would do
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
