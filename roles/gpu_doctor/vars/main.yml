---
__gpu_doctor_is_live: "{{ gpu_doctor_from_bundle | default('') is falsy }}"
__gpu_doctor_probes: >-
  {{ __gpu_doctor_is_live and __gpu_doctor_has_hosts | default(true) and gpu_doctor_examine_hosts is truthy(convert_bool=true) }}
