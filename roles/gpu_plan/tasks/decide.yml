---
- name: Work out the steps
  gpuready.nvidia._plan:
    parts: "{{ __gpu_plan_parts }}"
    skipped: "{{ __gpu_plan_skipped | default([]) }}"
    after: "{{ __gpu_plan_after | default('nothing') }}"
  register: __gpu_plan_fleet
  run_once: true
  no_log: true
