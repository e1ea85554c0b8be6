---
- name: Prepare the host
  become: true
  block:
    - name: Keep pods working until the operator's toolkit comes
      gpuready.nvidia._host_step:
        step: link_hook
      when: inventory_hostname in lookup('gpuready.nvidia._run').hook_hosts
  rescue:
    - name: Keep the cause for the table
      gpuready.nvidia._record:
        progress: failed

- name: Change the operator's settings
  gpuready.nvidia._cluster:
    stage: before_hosts
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: inventory_hostname in lookup('gpuready.nvidia._run').before_hosts
