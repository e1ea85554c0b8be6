---
- name: Look at the hosts
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: probe
    rolespec_validate: false

- name: Work out the steps that are left
  gpuready.nvidia._plan_uninstall:
  register: __gpu_uninstall_left
  run_once: true
  no_log: true
