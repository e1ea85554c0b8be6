---
- name: Carry out the cluster's steps
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_operator
    tasks_from: apply
    rolespec_validate: false

- name: See which drivers that has brought
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: probe
    rolespec_validate: false
