---
- name: Evict them
  gpuready.nvidia._operator:
    step: drain
    work: "{{ __gpu_upgrade_way.on_node }}"
