---
- name: Carry out the toolkit's steps
  ansible.builtin.include_tasks:
    file: steps.yml
    apply:
      become: true
  when: "'toolkit' in __gpu_plan_fleet.hosts[inventory_hostname].work"
