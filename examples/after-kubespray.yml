---
# Run it with Kubespray's inventory, after every run of Kubespray: that writes containerd's config anew.
- name: Give the cluster's pods their GPUs
  ansible.builtin.import_playbook: gpuready.nvidia.site
  vars:
    gpuready_hosts: kube_control_plane:kube_node
