---
argument_specs:
  main:
    short_description: Install the NVIDIA GPU Operator, and prove that pods get GPUs
    description:
      - Installs the chart with values derived from the nodes, waits until they offer GPUs, and runs a test pod on each.
    options:
      gpu_operator_version:
        type: str
        description: The version for a first install. By default the newest known one that supports the cluster.
      gpu_operator_chart:
        type: str
        default: gpu-operator
        description: A chart of O(gpu_operator_chart_repository), C(repo/chart), an OCI reference, or a path on the cluster delegate.
      gpu_operator_chart_repository:
        type: str
        default: https://helm.ngc.nvidia.com/nvidia
        description: Where a chart with a bare name is.
      gpu_operator_namespace:
        type: str
        default: gpu-operator
        description: The namespace for a first install. An existing operator is found wherever it is.
      gpu_operator_release_name:
        type: str
        default: gpu-operator
        description: The Helm release's name for a first install.
      gpu_operator_values:
        type: dict
        default: {}
        description: Your own Helm values, merged over the derived ones. Those that contradict the nodes are refused.
      gpu_operator_timeout:
        type: int
        default: 1500
        description: Seconds to wait for the nodes to offer GPUs.
      gpu_operator_test:
        type: str
        choices: [auto, always, never]
        default: auto
        description: Which nodes get a test pod. V(auto) means those that have changed or were never proven.
      gpu_operator_test_image:
        type: str
        description: The test pod's image. By default that of the operator's validator, which every GPU node already has.
