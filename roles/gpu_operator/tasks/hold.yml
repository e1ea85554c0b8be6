---
- name: Keep the operator's driver off nodes that have their own
  gpuready.nvidia._operator:
    step: hold_nodes
  when: "'hold_nodes' in __gpu_operator_plan.work"
