---
__gpu_doctor_probes: >-
  {{ gpu_doctor_from_bundle | default('') is falsy
     and gpu_doctor_examine_hosts is truthy(convert_bool=true)
     and (inventory_hostname != 'localhost' or __gpu_doctor_has_hosts | default(true)) }}
