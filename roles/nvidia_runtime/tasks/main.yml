---
- name: Make the plan
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    rolespec_validate: false
  vars:
    __gpu_plan_run: nvidia_runtime

- name: Change one host, then the others in batches
  ansible.builtin.import_tasks: ../../gpu_plan/tasks/batches.yml

- name: Create the RuntimeClass
  gpuready.nvidia._cluster:
    stage: after_hosts
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: inventory_hostname in lookup('gpuready.nvidia._run').after_hosts

- name: Fail if the cluster refused it
  gpuready.nvidia._report:
  run_once: true
  when: lookup('gpuready.nvidia._run').is_stopped
