---
# meta/argument_specs.yml describes these, and the variables that are unset by default.
gpu_doctor_output_dir: gpuready-doctor
gpu_doctor_fail_on: never
gpu_doctor_examine_hosts: true
