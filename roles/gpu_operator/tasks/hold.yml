---
- name: Keep the operator's driver off nodes that have their own
  gpuready.nvidia._operator:
    step: hold_nodes
  register: __gpu_operator_step
  when: "'hold_nodes' in __gpu_operator_plan.work"
