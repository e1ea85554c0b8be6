---
- name: Look at the cluster again
  ansible.builtin.import_tasks: ../../gpu_plan/tasks/observe_cluster.yml

- name: Decide again
  gpuready.nvidia._plan:
    parts: "{{ __gpu_plan_fleet.parts }}"
    after: round
  register: __gpu_plan_fleet
  no_log: true

- name: Stop at what only now shows
  gpuready.nvidia._show_plan:
    only_refusal: true

- name: Take the next round
  ansible.builtin.include_tasks: "{{ role_path }}/tasks/round.yml"
