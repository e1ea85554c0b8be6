---
- name: "The cluster: {{ __gpu_upgrade_step }}"
  ansible.builtin.include_tasks: "{{ __gpu_upgrade_once }}"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/cluster/lease.yml"
  run_once: true
  when: __gpu_plan_access is not skipped

- name: "The hosts outside it: {{ __gpu_upgrade_step }}"
  gpuready.nvidia._host_step:
    step: "{{ __gpu_upgrade_step }}"
    work: "{{ __gpu_upgrade_plan.lock }}"
  run_once: true
  delegate_to: "{{ __gpu_upgrade_plan.lock_host or 'localhost' }}"
  become: true
  when: __gpu_upgrade_plan.lock_host is truthy
  register: __gpu_upgrade_lock
  failed_when: __gpu_upgrade_lock is failed and __gpu_upgrade_step != 'unlock'
