---
galaxy_info:
  author: The gpuready.nvidia contributors
  description: Keep the NVIDIA driver that a host has, or install the right one
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
