---
- name: Observe the hosts and the cluster
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: observe
    rolespec_validate: false
  vars:
    __gpu_plan_parts: [operator, uninstall]

- name: Look for what the collection has left in the cluster
  ansible.builtin.include_tasks: "{{ __gpu_uninstall_in_cluster }}"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/cluster/traces.yml"
  run_once: true
  when: __gpu_plan_access is not skipped and __gpu_plan_cluster.installed is defined

- name: Work out the steps
  gpuready.nvidia._plan_uninstall:
    is_first: true
  register: __gpu_uninstall_plan
  run_once: true
  no_log: true

- name: Show the plan
  gpuready.nvidia._show_uninstall:
  run_once: true

- name: Carry the plan out
  block:
    - name: Remove, from the top down
      ansible.builtin.include_tasks: remove.yml
      when: not ansible_check_mode and (__gpu_uninstall_plan.batches is truthy or __gpu_uninstall_cluster_work is truthy)
  always:
    - name: Report on every host
      gpuready.nvidia._show_uninstall:
        is_end: true
      register: __gpu_plan_outcome  # noqa: var-naming[no-role-prefix]
      run_once: true

    - name: Conclude
      ansible.builtin.import_tasks: ../../gpu_plan/tasks/conclude.yml
