---
__nvidia_runtime_work: "{{ lookup('gpuready.nvidia._run', inventory_hostname).work.runtime | default({}) }}"
__nvidia_runtime_lost: "{{ lookup('gpuready.nvidia._run').batches | flatten | difference(ansible_play_hosts) }}"
