---
- name: Create what the operator needs
  kubernetes.core.k8s:
    definition: "{{ __gpu_operator_plan.create }}"
  when: __gpu_operator_plan.create | length > 0

- name: Install the chart
  when: __gpu_operator_plan.helm is truthy
  block:
    # Helm's own wait passes while a driver crashes, so the waits below are used instead.
    - name: Run Helm
      kubernetes.core.helm:
        release_name: "{{ __gpu_operator_plan.helm.release_name }}"
        release_namespace: "{{ __gpu_operator_plan.namespace }}"
        release_values: "{{ __gpu_operator_plan.helm.release_values }}"
        chart_ref: "{{ __gpu_operator_plan.helm.chart_ref }}"
        chart_repo_url: "{{ __gpu_operator_plan.helm.chart_repo_url or omit }}"
        chart_version: "{{ __gpu_operator_plan.helm.chart_version or omit }}"
      register: __gpu_operator_helm
      ignore_errors: true
      diff: false
      no_log: true  # values may hold passwords

    - name: Tell why Helm failed
      ansible.builtin.fail:
        # Helm 3 quotes the whole patch that it couldn't apply, values and all.
        msg: >-
          helm-failed: {{ __gpu_operator_helm.stderr | default(__gpu_operator_helm.msg, true)
          | regex_replace('[{].*[}]', '(an object)') | regex_replace('://[^/ ]+@', '://***@') }}
      when: __gpu_operator_helm is failed

- name: Verify
  when: not ansible_check_mode
  block:
    - name: Wait for Node Feature Discovery
      gpuready.nvidia.daemonset_wait:
        namespace: "{{ __gpu_operator_plan.namespace }}"
        label_selectors:
          - app.kubernetes.io/name=node-feature-discovery
          - app.kubernetes.io/instance={{ __gpu_operator_plan.nfd_release }}
          - role=worker
        nodes: "{{ __gpu_operator_plan.wait_for }}"
        timeout: "{{ __gpu_operator_plan.timeout }}"
      register: __gpu_operator_nfd
      when: __gpu_operator_plan.nfd_release is truthy

    - name: Wait until the nodes offer GPUs
      gpuready.nvidia.operator_wait:
        namespace: "{{ __gpu_operator_plan.namespace }}"
        nodes: "{{ __gpu_operator_plan.wait_for }}"
        timeout: "{{ __gpu_operator_plan.timeout }}"
      register: __gpu_operator_wait
      when: __gpu_operator_plan.wait_for | length > 0

    - name: Prove that a pod gets exactly one GPU
      gpuready.nvidia.gpu_pod_test:
        namespace: "{{ __gpu_operator_plan.namespace }}"
        nodes: "{{ __gpu_operator_plan.prove | list }}"
        fingerprints: "{{ __gpu_operator_plan.prove }}"
        image: "{{ __gpu_operator_plan.test_image or omit }}"
      register: __gpu_operator_test
      when: __gpu_operator_plan.prove | length > 0
