---
- name: Start no further batch after a failure
  ansible.builtin.set_fact:
    __gpu_uninstall_is_stopped: "{{ __gpu_uninstall_has_failed | bool }}"
  run_once: true

- name: Change this batch
  ansible.builtin.include_tasks: host.yml
  when: inventory_hostname in __gpu_uninstall_batch and not __gpu_uninstall_is_stopped
