---
- name: Carry out the toolkit's steps
  ansible.builtin.include_tasks:
    file: steps.yml
    apply:
      become: true
  when: "'toolkit' in __nvidia_container_toolkit_plan.work"
