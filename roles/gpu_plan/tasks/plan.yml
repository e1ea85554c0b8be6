---
- name: Begin the run
  ansible.builtin.import_tasks: begin.yml

- name: Read the cluster, and make the plan
  gpuready.nvidia._plan:
  run_once: true
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
