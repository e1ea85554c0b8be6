---
- name: Make the plan
  ansible.builtin.import_tasks: plan.yml

- name: Refuse a host that can't be made ready
  ansible.builtin.fail:
    msg: "Refused, for the reasons above: {{ lookup('gpuready.nvidia._run', inventory_hostname).refusals | join(', ') }}"
  when: lookup('gpuready.nvidia._run', inventory_hostname).refusals is truthy
