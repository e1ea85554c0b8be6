---
- name: Remove the labels, RuntimeClasses and namespace
  gpuready.nvidia._operator:
    step: sweep
    work: "{{ __gpu_uninstall_cluster_work.sweep }}"
  register: __gpu_uninstall_swept
