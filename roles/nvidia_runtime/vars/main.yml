---
__nvidia_runtime_work: "{{ __gpu_plan_fleet.hosts[inventory_hostname].work.runtime }}"
