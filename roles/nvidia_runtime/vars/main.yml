---
__nvidia_runtime_plan: "{{ __gpu_plan_host | default(__gpu_plan_fleet.hosts[inventory_hostname]) }}"
__nvidia_runtime_work: "{{ __nvidia_runtime_plan.work.runtime }}"
__nvidia_runtime_lost: "{{ __gpu_plan_fleet.batches | flatten | difference(ansible_play_hosts) }}"
