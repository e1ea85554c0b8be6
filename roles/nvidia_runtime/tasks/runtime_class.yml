---
- name: Create the RuntimeClass
  kubernetes.core.k8s:
    definition: "{{ __gpu_plan_fleet.cluster.create }}"
  register: __nvidia_runtime_created
  until: "'Max retries exceeded' not in __nvidia_runtime_created | string"  # K3s may still be starting
  retries: 36
  delay: 5
