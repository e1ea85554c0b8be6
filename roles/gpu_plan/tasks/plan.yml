---
- name: Look at the host
  ansible.builtin.import_tasks: probe.yml

- name: Read the settings
  gpuready.nvidia._settings:
  register: __gpu_plan_settings
  no_log: true

- name: Check the settings, and look for the cluster
  gpuready.nvidia._survey:
  register: __gpu_plan_survey
  run_once: true

- name: Fetch the kubeconfig
  gpuready.nvidia._kubeconfig:
  register: __gpu_plan_access
  run_once: true
  delegate_to: "{{ __gpu_plan_survey.control_plane or 'localhost' }}"
  become: true
  when:
    - "'operator' in __gpu_plan_parts or ('runtime' in __gpu_plan_parts and __gpu_plan_survey.wants_class)"
    - __gpu_plan_survey.control_plane is truthy or __gpu_plan_survey.kubeconfig is truthy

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
  when: __gpu_plan_fleet.cluster.helm.chart_version | default(none) is truthy
