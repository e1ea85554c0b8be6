---
- name: Carry out the cluster's steps
  ansible.builtin.include_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: with_cluster
    rolespec_validate: false
  vars:
    __gpu_plan_cluster_tasks: "{{ ansible_parent_role_paths[0] }}/tasks/cluster.yml"
  run_once: true
  when: __gpu_operator_plan.steps | default([]) | length > 0
