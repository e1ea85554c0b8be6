---
- name: Make sure that there are hosts
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Observe the hosts and the cluster, and decide
  hosts: "{{ gpuready_hosts | default('all' if query('inventory_hostnames', 'all') else 'localhost') }}"
  gather_facts: false
  tasks:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpuready.nvidia.gpu_plan
        tasks_from: plan
        rolespec_validate: false

    - name: Keep a running operator's driver off the hosts that get their own
      ansible.builtin.include_role:
        name: gpuready.nvidia.gpu_operator
        tasks_from: before_hosts
        rolespec_validate: false
      run_once: true
      when:
        - __gpu_plan_fleet.hosts_pending and __gpu_plan_fleet.cluster.work.hold_nodes is defined
        - not __gpu_plan_fleet.cluster.is_first_install and not ansible_check_mode

    - name: Gather the hosts that have steps
      ansible.builtin.group_by:
        key: gpuready_changing
      when: __gpu_plan_fleet.hosts[inventory_hostname].steps | default([]) | length > 0
      changed_when: false

- name: Change one host, then the others in batches
  vars:
    __gpu_plan_batches: >-
      {{ hostvars[groups.gpuready_changing[0]].__gpu_plan_fleet.batches if 'gpuready_changing' in groups else [['!all']] }}
  hosts: "{{ __gpu_plan_batches | flatten }}"
  serial: "{{ __gpu_plan_batches | map('length') | list }}"
  gather_facts: false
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
  tasks:
    - name: Decide again, from the hosts as they now are
      ansible.builtin.include_role:
        name: gpuready.nvidia.gpu_plan
        tasks_from: decide
        rolespec_validate: false
      vars:
        __gpu_plan_after: hosts
      run_once: true
      when: groups.gpuready_changing is defined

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
          run_once: true
