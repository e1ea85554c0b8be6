---
# A lost connection isn't a failure that a rescue sees, so it is ignored until one of our own steps reports it.
- name: Upgrade the host
  ignore_unreachable: true
  block:
    - name: Record that it has begun
      gpuready.nvidia._record:
        progress: begun

    - name: Upgrade it
      ansible.builtin.import_tasks: upgrade_host.yml
  rescue:
    - name: Keep the cause for the table
      gpuready.nvidia._record:
        progress: failed

    - name: Roll back
      block:
        - name: Restore the old versions
          ansible.builtin.include_tasks: upgrade_host.yml
          when: lookup('gpuready.nvidia._run', inventory_hostname).progress == 'changing'
      rescue:
        - name: Keep that cause too
          gpuready.nvidia._record:
            progress: failed
