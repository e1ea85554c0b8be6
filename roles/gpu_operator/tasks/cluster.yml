---
# Later steps depend on what the earlier ones bring, so check mode can only name them.
- name: Name the cluster's steps
  ansible.builtin.debug:
    msg: "{{ __gpu_operator_plan.steps }}"
  changed_when: true
  when: ansible_check_mode

- name: Take the steps
  when: not ansible_check_mode
  block:
    - name: Note that they have begun, for the report of a run that ends among them
      ansible.builtin.set_fact:
        __gpu_operator_is_unfinished: true

    - name: Take them, a round at a time
      ansible.builtin.include_tasks: "{{ role_path }}/tasks/round.yml"

    - name: Note that they are done
      ansible.builtin.set_fact:
        __gpu_operator_is_unfinished: false
