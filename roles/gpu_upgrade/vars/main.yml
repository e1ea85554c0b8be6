---
__gpu_upgrade_plan: "{{ __gpu_plan_fleet.upgrade }}"
__gpu_upgrade_moves: "{{ inventory_hostname in __gpu_upgrade_plan.moves }}"
__gpu_upgrade_way: "{{ __gpu_upgrade_plan.moves[inventory_hostname].ways[__gpu_upgrade_direction | default('forward')] }}"

__gpu_upgrade_once: "{{ role_path }}/../gpu_plan/tasks/with_cluster.yml"
__gpu_upgrade_for_node: "{{ role_path }}/../gpu_plan/tasks/on_delegate.yml"
