---
- name: Carry out the runtime's steps
  ansible.builtin.include_tasks:
    file: steps.yml
    apply:
      become: true
  when: __nvidia_runtime_work is truthy
