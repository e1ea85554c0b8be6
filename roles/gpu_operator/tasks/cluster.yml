---
# Later steps depend on what the earlier ones bring, so check mode can only name them.
- name: Name the cluster's steps
  ansible.builtin.debug:
    msg: "{{ __gpu_operator_plan.steps }}"
  changed_when: true
  when: ansible_check_mode

- name: Take the steps, a round at a time
  ansible.builtin.include_tasks: "{{ role_path }}/tasks/round.yml"
  when: not ansible_check_mode
