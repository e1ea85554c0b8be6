---
- name: Keep pods working until the operator's toolkit comes
  gpuready.nvidia._host_step:
    step: link_hook
    work: "{{ __gpu_upgrade_plan.lock }}"
  become: true
  when: inventory_hostname in __gpu_upgrade_plan.hook_hosts
  any_errors_fatal: true

- name: Keep that toolkit off each node until its turn
  ansible.builtin.include_tasks: "{{ __gpu_upgrade_once }}"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/cluster/hold_toolkit.yml"
  run_once: true
  when: __gpu_upgrade_plan.hold_toolkit is truthy

- name: Change the operator's settings
  ansible.builtin.import_tasks: operator.yml
