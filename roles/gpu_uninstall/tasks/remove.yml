---
- name: Remove the operator
  gpuready.nvidia._cluster:
    stage: before_hosts
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: inventory_hostname in lookup('gpuready.nvidia._run').before_hosts

- name: See what its pods have left on the hosts
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: plan_again
    rolespec_validate: false

- name: Change one host, then the others in batches
  ansible.builtin.import_tasks: ../../gpu_plan/tasks/batches.yml

- name: See whether anything is left on them
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: plan_again
    rolespec_validate: false

- name: Clear the cluster
  gpuready.nvidia._cluster:
    stage: after_hosts
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: inventory_hostname in lookup('gpuready.nvidia._run').after_hosts
