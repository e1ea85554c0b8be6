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

- name: Change one host, then the others in batches
  vars:
    __gpu_plan_batches: "{{ hostvars.localhost.__gpu_plan_due | default([]) or [['!all']] }}"
  hosts: "{{ __gpu_plan_batches | flatten }}"
  serial: "{{ __gpu_plan_batches | map('length') | list }}"
  gather_facts: false
  tags: [always]
  tasks:
    - name: Carry out the host's steps
      block:
        - name: Install the driver
          ansible.builtin.import_role:
            name: gpuready.nvidia.nvidia_driver
            tasks_from: apply
            rolespec_validate: false

        - name: Install the Container Toolkit
          ansible.builtin.import_role:
            name: gpuready.nvidia.nvidia_container_toolkit
            tasks_from: apply
            rolespec_validate: false

        - name: Configure the container runtime
          ansible.builtin.import_role:
            name: gpuready.nvidia.nvidia_runtime
            tasks_from: apply
            rolespec_validate: false

        - name: Verify the host
          ansible.builtin.import_role:
            name: gpuready.nvidia.gpu_plan
            tasks_from: verify
            rolespec_validate: false
      rescue:
        - name: Keep the cause for the table
          gpuready.nvidia._keep_failure:
          register: __gpu_plan_failure

    # Not any_errors_fatal, which would also stop this batch's other hosts in the middle of their change.
    - name: Start no further batch after a failure or a lost connection
      ansible.builtin.meta: end_play
      when: >-
        ansible_play_batch | map('extract', hostvars) | selectattr('__gpu_plan_failure', 'defined') | list | length > 0
        or ansible_play_hosts | length < ansible_play_hosts_all | length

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
