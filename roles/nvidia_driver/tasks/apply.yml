---
- name: Carry out the driver's steps
  ansible.builtin.include_tasks:
    file: steps.yml
    apply:
      become: true
  when: __nvidia_driver_work is truthy
