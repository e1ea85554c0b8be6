---
- name: Change this batch, unless an earlier one has failed
  ansible.builtin.include_tasks: "{{ role_path }}/tasks/host.yml"
  when: inventory_hostname in __gpu_plan_batch and not lookup('gpuready.nvidia._run').is_stopped
