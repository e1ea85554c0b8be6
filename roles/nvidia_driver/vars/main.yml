---
__nvidia_driver_work: "{{ __gpu_plan_fleet.hosts[inventory_hostname].work.driver }}"
