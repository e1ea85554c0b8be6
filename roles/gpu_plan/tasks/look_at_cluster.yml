---
- name: Look at the cluster
  ansible.builtin.include_tasks: with_cluster.yml
  vars:
    __gpu_plan_cluster_tasks: observe_cluster.yml
  run_once: true
  when: __gpu_plan_access is not skipped
