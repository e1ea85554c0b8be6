---
# The batches come from site's first play. With none, this play matches no host and costs nothing.
- name: Change one host, then the others in batches
  vars:
    __gpu_plan_batches: "{{ hostvars.localhost.__gpu_plan_due | default([]) or [['!all']] }}"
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
