---
# What fails here becomes a finding of the plan, which is then refused with one message.
- name: Read the cluster
  gpuready.nvidia.cluster_info:
  register: __gpu_plan_cluster
  failed_when: false

- name: Read the Helm release
  gpuready.nvidia._helm_info:
    release_name: "{{ __gpu_plan_cluster.operator.release | default(__gpu_plan_survey.release_name) }}"
    release_namespace: "{{ __gpu_plan_cluster.operator.namespace | default(__gpu_plan_survey.namespace) }}"
    chart_ref: "{{ __gpu_plan_survey.local_chart }}"
  register: __gpu_plan_helm
  when: __gpu_plan_cluster.nodes is defined and 'operator' in __gpu_plan_parts
  failed_when: false
  no_log: true
