---
- name: Make sure of every host before any is changed
  become: true
  block:
    - name: Download the new packages, and keep the old ones
      gpuready.nvidia._host_step:
        step: stage
        work: "{{ __gpu_upgrade_transition.on_host }}"
      when: __gpu_upgrade_transition is truthy
  rescue:
    - name: Keep the cause for the table
      gpuready.nvidia._record:
        progress: failed

- name: Enable the operator's driver and toolkit
  ansible.builtin.include_tasks: enable_operator.yml
  when: lookup('gpuready.nvidia._run').before_hosts is truthy and not lookup('gpuready.nvidia._run').is_stopped

- name: Upgrade one host, then the others in batches
  ansible.builtin.import_tasks: ../../gpu_plan/tasks/batches.yml

- name: Delete what was downloaded for a host that wasn't changed
  gpuready.nvidia._host_step:
    step: unstage
    work: "{{ __gpu_upgrade_transition.on_host }}"
  become: true
  when: __gpu_upgrade_transition is truthy and lookup('gpuready.nvidia._run', inventory_hostname).progress in ['waiting', 'begun']
  failed_when: false

- name: Decide again, from the fleet as it now is
  ansible.builtin.import_role:
    name: gpuready.nvidia.gpu_plan
    tasks_from: plan_again
    rolespec_validate: false
  when: lookup('gpuready.nvidia._run').batches is truthy

- name: Upgrade the operator
  gpuready.nvidia._cluster:
    stage: after_hosts
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: inventory_hostname in lookup('gpuready.nvidia._run').after_hosts

- name: See which drivers that has brought
  gpuready.nvidia._examine:
  become: true
  when: inventory_hostname in lookup('gpuready.nvidia._run').after_hosts
