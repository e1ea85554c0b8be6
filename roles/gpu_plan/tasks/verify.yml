---
- name: Look at the host again
  ansible.builtin.import_tasks: probe.yml

- name: Make sure that the steps took effect
  gpuready.nvidia._verify:
  when: not ansible_check_mode
