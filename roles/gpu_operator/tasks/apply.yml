---
# Under a GPU host's name, so that the recap shows no change for a host that was left alone.
- name: Carry out the cluster's steps
  ansible.builtin.include_tasks: "{{ role_path }}/../gpu_plan/tasks/with_cluster.yml"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/cluster.yml"
  when:
    - inventory_hostname == __gpu_operator_plan.lead | default('')
    - __gpu_operator_plan.steps | length > 0
