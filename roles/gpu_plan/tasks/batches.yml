---
# Runs host.yml of the role that imports this.
- name: Change one host, then the others in batches
  ansible.builtin.include_tasks: "{{ role_path }}/../gpu_plan/tasks/batch.yml"
  loop: "{{ lookup('gpuready.nvidia._run').batches }}"
  loop_control:
    loop_var: __gpu_plan_batch
