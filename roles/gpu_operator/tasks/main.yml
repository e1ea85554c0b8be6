---
- name: Make the plan
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    rolespec_validate: false
  vars:
    __gpu_plan_run: gpu_operator

- name: Carry it out
  ansible.builtin.import_tasks: apply.yml

- name: Fail for what the doctor would
  gpuready.nvidia._report:
  run_once: true
