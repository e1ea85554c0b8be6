---
__nvidia_container_toolkit_work: "{{ __gpu_plan_fleet.hosts[inventory_hostname].work.toolkit }}"
