---
- name: Fail the hosts that didn't succeed
  ansible.builtin.fail:
    msg: "{{ __gpu_plan_outcome.failures[inventory_hostname] }}"
  when: inventory_hostname in __gpu_plan_outcome.failures
