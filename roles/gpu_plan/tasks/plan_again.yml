---
- name: Examine the host again
  gpuready.nvidia._examine:
  become: true

- name: Plan what is left
  gpuready.nvidia._plan:
    again: true
  run_once: true
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
