---
- name: Make the plan
  ansible.builtin.import_tasks: plan.yml

- name: Refuse a host that can't be made ready
  ansible.builtin.fail:
    msg: "{{ lookup('gpuready.nvidia._run', inventory_hostname).refusal }}"
  when: lookup('gpuready.nvidia._run', inventory_hostname).refusal is truthy
