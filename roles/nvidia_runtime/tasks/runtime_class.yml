---
- name: Create the RuntimeClass
  kubernetes.core.k8s:
    definition: "{{ __gpu_plan_fleet.cluster.create }}"
