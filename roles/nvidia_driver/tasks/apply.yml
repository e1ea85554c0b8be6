---
- name: Carry out the driver's steps
  ansible.builtin.include_tasks:
    file: steps.yml
    apply:
      become: true
  when: "'driver' in __nvidia_driver_plan.work"
