---
- name: Make sure that there are hosts
  ansible.builtin.import_playbook: _require_hosts.yml
  tags: [always]

- name: Show what site would do, and change nothing
  hosts: "{{ gpuready_hosts | default('all' if query('inventory_hostnames', 'all') else 'localhost') }}"
  strategy: linear
  gather_facts: false
  tags: [always]
  tasks:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpuready.nvidia.gpu_plan
        rolespec_validate: false
      vars:
        __gpu_plan_run: plan
