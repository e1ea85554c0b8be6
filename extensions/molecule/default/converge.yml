---
- name: Take the nodes to a pod with a GPU
  ansible.builtin.import_playbook: gpuready.nvidia.site
