---
- name: Make sure that there are hosts
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Move the fleet to the versions in the inventory
  hosts: "{{ gpuready_hosts | default('all' if query('inventory_hostnames', 'all') else 'localhost') }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Upgrade
      ansible.builtin.import_role:
        name: gpuready.nvidia.gpu_upgrade
        rolespec_validate: false
