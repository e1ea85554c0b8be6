---
- name: Look at the host
  ansible.builtin.import_tasks: probe.yml

- name: Find the cluster
  ansible.builtin.import_tasks: survey.yml

- name: Look at the cluster
  ansible.builtin.include_tasks: with_cluster.yml
  vars:
    __gpu_plan_cluster_tasks: observe_cluster.yml
  run_once: true
  when: __gpu_plan_access is not skipped

- name: Decide
  ansible.builtin.import_tasks: decide.yml

- name: Show the plan
  gpuready.nvidia._show_plan:
  run_once: true

- name: Make sure of the chart before any host is changed
  ansible.builtin.include_tasks: with_cluster.yml
  vars:
    __gpu_plan_cluster_tasks: check_chart.yml
  run_once: true
  when: __gpu_plan_fleet.cluster.work.check_chart is defined

- name: List what to mirror
  gpuready.nvidia._mirror_list:
  run_once: true
  when: __gpu_plan_survey.writes_mirror_list
