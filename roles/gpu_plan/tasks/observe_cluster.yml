---
# What fails here becomes a finding of the plan, which is then refused with one message.
- name: Read the cluster
  gpuready.nvidia.cluster_info:
  register: __gpu_plan_cluster
  failed_when: false

- name: Read what there is of the operator
  gpuready.nvidia._operator:
    step: observe
    work:
      release_name: "{{ __gpu_plan_cluster.operator.release | default(__gpu_plan_survey.release_name, true) }}"
      namespace: "{{ __gpu_plan_cluster.operator.namespace | default(__gpu_plan_survey.namespace, true) }}"
      openshift_namespace: "{{ __gpu_plan_survey.openshift_namespace }}"
      local_chart: "{{ __gpu_plan_survey.local_chart }}"
      may_move_drivers: "{{ __gpu_plan_survey.may_move_drivers }}"
      wants_gpu_pods: "{{ __gpu_plan_parts | default([]) | intersect(['upgrade', 'uninstall']) | length > 0 }}"
  register: __gpu_plan_operator
  when: __gpu_plan_cluster.nodes is defined and 'operator' in __gpu_plan_parts | default(['operator'])
  failed_when: false
  no_log: true
