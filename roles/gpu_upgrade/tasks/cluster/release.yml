---
- name: Uncordon it, unless someone else had cordoned it
  gpuready.nvidia._operator:
    step: release
    work: "{{ __gpu_upgrade_way.on_node }}"
