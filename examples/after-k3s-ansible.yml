---
# Run it with k3s-ansible's inventory. K3s is restarted once on each GPU host, to find the toolkit.
- name: Give the cluster's pods their GPUs
  ansible.builtin.import_playbook: gpuready.nvidia.site
  vars:
    gpuready_hosts: k3s_cluster
