---
- name: Look at the hosts
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: probe
    rolespec_validate: false

- name: Look at the cluster
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: look_at_cluster
    rolespec_validate: false

- name: Decide
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: decide
    rolespec_validate: false
  vars:
    __gpu_plan_parts: [operator, upgrade]
    __gpu_plan_after: hosts
