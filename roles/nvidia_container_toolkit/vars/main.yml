---
__nvidia_container_toolkit_work: "{{ lookup('gpuready.nvidia._run', inventory_hostname).work.toolkit | default({}) }}"
