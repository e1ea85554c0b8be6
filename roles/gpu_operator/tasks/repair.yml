---
- name: See whether the nodes recover as they are
  gpuready.nvidia.operator_wait:
    namespace: "{{ __gpu_operator_plan.namespace }}"
    nodes: "{{ __gpu_operator_plan.work[__gpu_operator_repair].nodes }}"
    timeout: "{{ __gpu_operator_plan.timeout }}"
    await_retry: "{{ __gpu_operator_plan.work[__gpu_operator_repair].await_retry }}"
  register: __gpu_operator_recovery
  failed_when: false

# Without `nodes` the wait didn't see the cluster, which is no reason to delete anything.
- name: Take the step {{ __gpu_operator_repair }}
  gpuready.nvidia._operator:
    step: "{{ __gpu_operator_repair }}"
  register: __gpu_operator_step
  when: __gpu_operator_recovery.nodes | default([]) | rejectattr('stage', 'eq', 'ready') | list | length > 0
