---
# Ansible exits 0 when a pattern matches nothing, which a pipeline would take for success.
- name: Make sure that there are hosts
  hosts: "{{ '!all' if query('inventory_hostnames', gpuready_hosts | default('all')) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Refuse a run with no hosts
      ansible.builtin.fail:
        msg: "setting-invalid: no host matches {{ gpuready_hosts | default('all') }}. Check the inventory's path and gpuready_hosts."
