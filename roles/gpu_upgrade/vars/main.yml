---
# The host's upgrade or, after a failure, its rollback.
__gpu_upgrade_way: "{{ lookup('gpuready.nvidia._run', inventory_hostname).way }}"
