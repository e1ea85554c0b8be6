---
- name: Look at the host
  ansible.builtin.import_tasks: probe.yml

- name: Find the cluster
  ansible.builtin.import_tasks: survey.yml

- name: Look at the cluster
  ansible.builtin.import_tasks: look_at_cluster.yml
