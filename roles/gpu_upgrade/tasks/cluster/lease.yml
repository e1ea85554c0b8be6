---
# A Lease that couldn't be given back lapses in seconds.
- name: "The Lease: {{ __gpu_upgrade_step }}"
  gpuready.nvidia._operator:
    step: "{{ __gpu_upgrade_step }}"
    work: "{{ __gpu_upgrade_plan.lock }}"
  register: __gpu_upgrade_lock
  failed_when: __gpu_upgrade_lock is failed and __gpu_upgrade_step != 'unlock'
