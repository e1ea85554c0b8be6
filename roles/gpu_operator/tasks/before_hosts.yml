---
- name: Label the nodes
  ansible.builtin.include_tasks: "{{ role_path }}/../gpu_plan/tasks/with_cluster.yml"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/hold.yml"
  run_once: true
