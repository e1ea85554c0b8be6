---
- name: Read the collection's objects and marks
  gpuready.nvidia._operator:
    step: observe_traces
    work:
      wants_crds: "{{ __gpu_plan_survey.wants_crds }}"
  register: __gpu_uninstall_traces
