---
- name: Observe
  ansible.builtin.import_tasks: observe.yml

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
