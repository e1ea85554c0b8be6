---
# No group has a special name. Hosts without a GPU are looked at and left alone; the control plane is
# listed because its admin kubeconfig is how the cluster is found.
all:
  hosts:
    control-1: {ansible_host: 192.0.2.10}
    gpu-1: {ansible_host: 192.0.2.21}
    gpu-2: {ansible_host: 192.0.2.22}
  vars:
    ansible_user: ops  # any user who can sudo
    ansible_pipelining: true

    # None of the rest is needed.
    # gpuready_kubeconfig: ~/.kube/production
    # nvidia_container_toolkit_version: "1.20.0-1"
    # gpu_operator_version: v26.7.2
    # gpu_operator_values_files: [values.yaml]
    # gpu_operator_values:
    #   dcgmExporter: {enabled: false}
