---
- name: Make the plan
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    rolespec_validate: false
  vars:
    __gpu_plan_parts: [runtime]

- name: Change one host, then the others in batches
  ansible.builtin.include_tasks: batch.yml
  loop: "{{ __gpu_plan_fleet.batches }}"
  loop_control:
    loop_var: __nvidia_runtime_batch

- name: Provide the RuntimeClass
  ansible.builtin.include_tasks: "{{ role_path }}/../gpu_plan/tasks/with_cluster.yml"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/runtime_class.yml"
  when:
    - inventory_hostname == __gpu_plan_fleet.cluster.lead | default('')
    - __gpu_plan_fleet.cluster.create | length > 0
