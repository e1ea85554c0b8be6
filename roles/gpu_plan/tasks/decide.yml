---
- name: Work out the steps
  gpuready.nvidia._plan:
    parts: "{{ __gpu_plan_parts }}"
    again: "{{ __gpu_plan_again | default(false) }}"
  register: __gpu_plan_fleet
  run_once: true
  no_log: true
