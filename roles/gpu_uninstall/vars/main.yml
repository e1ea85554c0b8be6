---
__gpu_uninstall_in_cluster: "{{ role_path }}/../gpu_plan/tasks/with_cluster.yml"
__gpu_uninstall_cluster_work: "{{ __gpu_uninstall_plan.cluster.work | default({}) }}"
__gpu_uninstall_host_work: "{{ __gpu_uninstall_left.hosts[inventory_hostname].work }}"
__gpu_uninstall_has_failed: >-
  {{ __gpu_uninstall_left.findings | selectattr('severity', 'eq', 'error') | list | length > 0
     or ansible_play_hosts | map('extract', hostvars) | selectattr('__gpu_uninstall_failure', 'defined') | list | length > 0 }}
