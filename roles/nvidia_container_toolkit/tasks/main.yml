---
- name: Make the plan
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    rolespec_validate: false
  vars:
    __gpu_plan_run: nvidia_container_toolkit

- name: Carry it out
  ansible.builtin.import_tasks: apply.yml
