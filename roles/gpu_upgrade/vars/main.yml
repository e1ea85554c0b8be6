---
# The host's upgrade or, after a failure, its rollback.
__gpu_upgrade_transition: "{{ lookup('gpuready.nvidia._run', inventory_hostname).transition }}"
# Only of the roles that have work now: in a rollback the others' results are those of the upgrade that failed.
__gpu_upgrade_was_cut_off: >-
  {{ ('driver' in lookup('gpuready.nvidia._run', inventory_hostname).work and __nvidia_driver_was_cut_off)
     or ('toolkit' in lookup('gpuready.nvidia._run', inventory_hostname).work
         and __nvidia_container_toolkit_enable | default({}) is unreachable) }}
