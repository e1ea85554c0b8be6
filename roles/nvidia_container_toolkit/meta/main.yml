---
galaxy_info:
  author: The gpuready.nvidia contributors
  description: Install the NVIDIA Container Toolkit
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
