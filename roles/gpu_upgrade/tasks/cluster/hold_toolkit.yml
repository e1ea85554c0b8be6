---
- name: Label the nodes
  gpuready.nvidia._operator:
    step: label_nodes
    work:
      nodes: "{{ __gpu_upgrade_plan.hold_toolkit }}"
