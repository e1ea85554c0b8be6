---
# Tags narrow the plan, and skip no task. So every play is tagged `always`.
- name: Make sure that there are hosts
  ansible.builtin.import_playbook: _require_hosts.yml
  tags: [always]

- name: Observe the hosts and the cluster, and decide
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
        tasks_from: plan
        rolespec_validate: false
      vars:
        __gpu_plan_skipped: "{{ __gpu_plan_tagged.left_out }}"

    - name: Keep a running operator's driver off the hosts that get their own
      ansible.builtin.include_role:
        name: gpuready.nvidia.gpu_operator
        tasks_from: before_hosts
        rolespec_validate: false
      run_once: true
      when:
        - __gpu_plan_fleet.hosts_pending and __gpu_plan_fleet.cluster.work.hold_nodes is defined
        - not __gpu_plan_fleet.cluster.is_first_install and not ansible_check_mode

    - name: Leave the batches where the next play can choose its hosts by them
      ansible.builtin.set_fact:
        __gpu_plan_due: "{{ __gpu_plan_fleet.batches }}"
      delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
      delegate_facts: true
      run_once: true
      when: __gpu_plan_fleet.batches | length > 0

- name: Change the hosts
  ansible.builtin.import_playbook: _change_hosts.yml
  tags: [always]

- name: Install the GPU Operator, and prove each node
  hosts: "{{ gpuready_hosts | default('all' if query('inventory_hostnames', 'all') else 'localhost') }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Do nothing if the tags chose no part
      ansible.builtin.meta: end_play
      when: __gpu_plan_tagged.chosen is falsy

    - name: Go on from the hosts' changes
      run_once: true
      when: __gpu_plan_fleet.batches | length > 0
      block:
        - name: Leave no batch for a later import of this playbook
          ansible.builtin.set_fact:
            __gpu_plan_due: []
          delegate_to: "{{ hostvars.localhost.inventory_hostname }}"
          delegate_facts: true

        - name: Decide again, from the hosts as they now are
          ansible.builtin.include_role:
            name: gpuready.nvidia.gpu_plan
            tasks_from: decide
            rolespec_validate: false
          vars:
            __gpu_plan_skipped: "{{ __gpu_plan_tagged.left_out }}"
            __gpu_plan_after: hosts

    - name: Carry out the cluster's steps
      block:
        - name: Install the GPU Operator
          ansible.builtin.import_role:
            name: gpuready.nvidia.gpu_operator
            tasks_from: apply
            rolespec_validate: false
          when: ansible_check_mode or not __gpu_plan_fleet.hosts_pending
      always:
        - name: Report on every host
          gpuready.nvidia._show_results:
          register: __gpu_plan_outcome
          run_once: true

        - name: Conclude
          ansible.builtin.import_role:
            name: gpuready.nvidia.gpu_plan
            tasks_from: conclude
            rolespec_validate: false
