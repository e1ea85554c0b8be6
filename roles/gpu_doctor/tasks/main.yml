---
- name: Look at the host
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: probe
    rolespec_validate: false
  when: __gpu_doctor_probes | bool

- name: Find the cluster
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: survey
    rolespec_validate: false
  vars:
    __gpu_plan_wants_cluster: "{{ __gpu_doctor_is_live }}"
    __gpu_plan_is_lenient: true

- name: Look at the cluster
  ansible.builtin.include_tasks: "{{ role_path }}/../gpu_plan/tasks/with_cluster.yml"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/cluster.yml"
    __gpu_plan_is_lenient: true
  run_once: true
  when: __gpu_plan_access.options is defined

- name: Report
  gpuready.nvidia._doctor:
    has_hosts: "{{ __gpu_doctor_probes }}"
  register: gpu_doctor_result
  run_once: true
