---
requires_ansible: ">=2.16.0"

action_groups:
  # One module_defaults entry gives a kubeconfig to our cluster modules and to kubernetes.core's.
  cluster:
    - metadata:
        extend_group:
          - kubernetes.core.helm
          - kubernetes.core.k8s
    - cluster_info
    - daemonset_wait
    - gpu_pod_test
    - operator_wait

plugin_routing:
  modules:
    # Or ansible-core 2.16 looks for an action by what precedes the underscore, and warns that it is no name.
    _cluster_step: {action_plugin: ansible.builtin.normal}
    _packages: {action_plugin: gpuready.nvidia._host_module}
    _runtime: {action_plugin: gpuready.nvidia._host_module}
    _toolkit: {action_plugin: gpuready.nvidia._host_module}
