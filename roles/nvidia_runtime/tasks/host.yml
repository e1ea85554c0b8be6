---
- name: Stop after another host's failure
  ansible.builtin.fail:
    msg: "Not changed, since the change failed on {{ __nvidia_runtime_lost | join(', ') }}."
  when: __nvidia_runtime_lost | length > 0

- name: Carry out the host's steps
  ansible.builtin.import_tasks: apply.yml
