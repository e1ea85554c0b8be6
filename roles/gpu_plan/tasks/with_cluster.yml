---
- name: Work on the cluster, once for all hosts
  ansible.builtin.import_tasks: on_delegate.yml
  run_once: true
