---
- name: Remove the operator
  ansible.builtin.include_tasks: "{{ __gpu_uninstall_in_cluster }}"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/cluster/operator.yml"
  when: inventory_hostname == __gpu_uninstall_plan.lead and __gpu_uninstall_cluster_work is truthy

- name: See what its pods have left on the hosts
  ansible.builtin.import_tasks: look_again.yml

- name: Change one host, then the others in batches
  ansible.builtin.include_tasks: batch.yml
  loop: "{{ __gpu_uninstall_left.batches }}"
  loop_control:
    loop_var: __gpu_uninstall_batch

- name: See whether anything is left on them
  ansible.builtin.import_tasks: look_again.yml

# Last, since the next run would need the cluster's record to finish the hosts.
- name: Clear the cluster
  ansible.builtin.include_tasks: "{{ __gpu_uninstall_in_cluster }}"
  vars:
    __gpu_plan_cluster_tasks: "{{ role_path }}/tasks/cluster/sweep.yml"
  when:
    - inventory_hostname == __gpu_uninstall_plan.lead and 'sweep' in __gpu_uninstall_cluster_work
    - __gpu_uninstall_left.batches is falsy and not __gpu_uninstall_has_failed | bool
