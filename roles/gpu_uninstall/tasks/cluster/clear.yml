---
- name: Remove the labels, RuntimeClasses and namespace
  gpuready.nvidia._operator:
    step: clear
    work: "{{ __gpu_uninstall_cluster_work.clear }}"
  register: __gpu_uninstall_cleared
