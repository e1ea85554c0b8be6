---
- name: Carry out the toolkit's steps
  ansible.builtin.include_tasks:
    file: steps.yml
    apply:
      become: true
  when: __nvidia_container_toolkit_work is truthy
