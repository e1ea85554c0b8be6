---
- name: Change the cluster, and prove its nodes
  gpuready.nvidia._cluster:
    stage: after_hosts
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: inventory_hostname in lookup('gpuready.nvidia._run').after_hosts

- name: Examine the host that the operator has set up
  gpuready.nvidia._examine:
  become: true
  when: inventory_hostname in lookup('gpuready.nvidia._run').examine_again
