---
- name: Report on every host
  gpuready.nvidia._report:
  register: __gpu_plan_outcome
  run_once: true

# A fact that an action returned would be written to the fact cache.
- name: Leave the report for later plays
  ansible.builtin.set_fact:
    gpuready_report: "{{ __gpu_plan_outcome.report }}"  # noqa: var-naming[no-role-prefix]
  run_once: true
  when: __gpu_plan_outcome.report is defined
