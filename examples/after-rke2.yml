---
# Run it with rke2-ansible's inventory, or name your own groups. A server among them supplies the kubeconfig.
- name: Give the cluster's pods their GPUs
  ansible.builtin.import_playbook: gpuready.nvidia.site
  vars:
    gpuready_hosts: rke2_servers:rke2_agents
