---
- name: Make the plan
  ansible.builtin.import_tasks: plan.yml

- name: Refuse a host that can't be made ready
  ansible.builtin.fail:
    msg: "Refused, for the reasons above: {{ __gpu_plan_fleet.hosts[inventory_hostname].refusals | join(', ') }}"
  when: __gpu_plan_fleet.hosts[inventory_hostname].refusals | default([]) | length > 0
