---
- name: Make sure that there are hosts
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Remove what the collection added
  hosts: "{{ gpuready_hosts | default('all' if query('inventory_hostnames', 'all') else 'localhost') }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Uninstall
      ansible.builtin.import_role:
        name: gpuready.nvidia.gpu_uninstall
        rolespec_validate: false
