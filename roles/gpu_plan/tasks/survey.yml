---
- name: Read the settings
  gpuready.nvidia._settings:
  register: __gpu_plan_settings
  no_log: true

- name: Check the settings, and look for the cluster
  gpuready.nvidia._survey:
    is_lenient: "{{ __gpu_plan_is_lenient }}"
  register: __gpu_plan_survey
  run_once: true

- name: Fetch the kubeconfig
  gpuready.nvidia._kubeconfig:
  register: __gpu_plan_access
  run_once: true
  delegate_to: "{{ __gpu_plan_survey.control_plane or 'localhost' }}"
  become: true
  ignore_errors: "{{ __gpu_plan_is_lenient }}"
  when:
    - __gpu_plan_wants_cluster | bool
    - __gpu_plan_survey.control_plane is truthy or __gpu_plan_survey.kubeconfig is truthy
