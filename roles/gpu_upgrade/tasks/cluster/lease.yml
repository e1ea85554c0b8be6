---
# A Lease that couldn't be given back lapses in seconds.
- name: "The Lease: {{ __gpu_upgrade_step }}"
  gpuready.nvidia._operator:
    step: "{{ __gpu_upgrade_step }}"
    work: "{{ __gpu_upgrade_plan.lock }}"
  ignore_errors: "{{ __gpu_upgrade_step == 'unlock' }}"
