---
__nvidia_container_toolkit_plan: "{{ __gpu_plan_host | default(__gpu_plan_fleet.hosts[inventory_hostname]) }}"
__nvidia_container_toolkit_work: "{{ __nvidia_container_toolkit_plan.work.toolkit }}"
