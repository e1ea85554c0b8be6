---
- name: Make the plan, which locks the cluster if there is something to change
  ansible.builtin.import_tasks: plan.yml

- name: Lock the hosts that are in no cluster
  gpuready.nvidia._lock_hosts:
  run_once: true
  delegate_to: "{{ lookup('gpuready.nvidia._run').lock_host or 'localhost' }}"
  become: true
  when: lookup('gpuready.nvidia._run').lock_host is truthy
