---
- name: Find what keeps pods from their GPUs, and change nothing
  vars:
    # A cluster or a bundle can be examined with no inventory at all.
    __gpu_doctor_has_hosts: "{{ query('inventory_hostnames', gpuready_hosts | default('all')) | length > 0 }}"
  hosts: "{{ gpuready_hosts | default('all') if __gpu_doctor_has_hosts else 'localhost' }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Examine and report
      ansible.builtin.import_role:
        name: gpuready.nvidia.gpu_doctor
        rolespec_validate: false
