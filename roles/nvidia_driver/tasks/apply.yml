---
- name: Carry out the driver's steps
  ansible.builtin.include_tasks:
    file: steps.yml
    apply:
      become: true
  when: "'driver' in __gpu_plan_fleet.hosts[inventory_hostname].work"
