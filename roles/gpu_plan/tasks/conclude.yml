---
# Apart from the task that shows the table, since Ansible drops the facts and statistics of a task that fails.
- name: Leave the report for later plays
  ansible.builtin.set_fact:
    gpuready_report: "{{ __gpu_plan_outcome.report }}"  # noqa: var-naming[no-role-prefix]
  run_once: true

# By another name, since AWX hands it to a workflow's next job as an extra variable, which outranks any fact.
- name: Leave it for AWX and for callbacks
  ansible.builtin.set_stats:
    data:
      gpuready_last_report: "{{ __gpu_plan_outcome.report }}"
    aggregate: false
  run_once: true

- name: Fail the hosts that didn't succeed
  ansible.builtin.fail:
    msg: "{{ __gpu_plan_outcome.failures[inventory_hostname] }}"
  when: inventory_hostname in __gpu_plan_outcome.failures
