---
# A host that can't be examined becomes a finding, and doesn't stop the others.
- name: Examine the host
  gpuready.nvidia._examine:
    run: "{{ __gpu_plan_run | default('gpu_plan') }}"
    probes: "{{ __gpu_plan_probes | default(true) }}"
  become: true
  ignore_errors: true  # noqa: ignore-errors
  ignore_unreachable: true

- name: Check the settings, and find the cluster
  gpuready.nvidia._begin:
    run: "{{ __gpu_plan_run | default('gpu_plan') }}"
  run_once: true

- name: Fetch the kubeconfig
  gpuready.nvidia._kubeconfig:
  run_once: true
  delegate_to: "{{ lookup('gpuready.nvidia._run').kubeconfig_host }}"
  become: true
  when: lookup('gpuready.nvidia._run').has_cluster
