---
- name: Read the cluster
  gpuready.nvidia._cluster_evidence:
  register: __gpu_doctor_cluster
  failed_when: false
