---
- name: Make sure that there are hosts
  ansible.builtin.import_playbook: _require_hosts.yml
  tags: [always]

- name: Show what site would do, and change nothing
  hosts: "{{ gpuready_hosts | default('all' if query('inventory_hostnames', 'all') else 'localhost') }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: See which parts the tags choose
      gpuready.nvidia._tagged_parts:
      register: __gpu_plan_tagged
      run_once: true

    - name: Do nothing if they choose none
      ansible.builtin.meta: end_play
      when: __gpu_plan_tagged.chosen is falsy

    - name: Make the plan
      ansible.builtin.import_role:
        name: gpuready.nvidia.gpu_plan
        rolespec_validate: false
      vars:
        __gpu_plan_skipped: "{{ __gpu_plan_tagged.left_out }}"
