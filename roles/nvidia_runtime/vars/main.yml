---
__nvidia_runtime_work: "{{ __gpu_plan_fleet.hosts[inventory_hostname].work.runtime }}"
__nvidia_runtime_lost: "{{ __gpu_plan_fleet.batches | flatten | difference(ansible_play_hosts) }}"
