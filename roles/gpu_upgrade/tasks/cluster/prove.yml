---
- name: Let the operator's pods back
  gpuready.nvidia._operator:
    step: resume
    work: "{{ __gpu_upgrade_way.on_node }}"
  register: __gpu_upgrade_resumed

- name: Wait until it offers its GPUs again
  gpuready.nvidia.operator_wait:
    namespace: "{{ __gpu_upgrade_way.on_node.namespace }}"
    nodes: ["{{ __gpu_upgrade_way.on_node.node }}"]
    resources: "{{ __gpu_upgrade_resumed.resources }}"
    timeout: "{{ __gpu_upgrade_way.on_node.ready_timeout }}"
    await_retry: true

- name: Prove that a pod gets exactly one GPU
  gpuready.nvidia.gpu_pod_test:
    namespace: "{{ __gpu_upgrade_way.on_node.namespace }}"
    nodes: ["{{ __gpu_upgrade_way.on_node.node }}"]
    fingerprints: "{{ {__gpu_upgrade_way.on_node.node: __gpu_upgrade_verified.fingerprint} }}"
    image: "{{ __gpu_upgrade_way.on_node.test_image or omit }}"
  register: __gpu_upgrade_test
  when: __gpu_upgrade_way.on_node.is_tested
