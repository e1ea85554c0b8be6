---
- name: Change the host
  become: true
  vars:
    __gpu_uninstall_work: "{{ lookup('gpuready.nvidia._run', inventory_hostname).work }}"
  block:
    - name: Remove the handler, before its program
      gpuready.nvidia._host_step:
        step: remove_handler
        work: "{{ __gpu_uninstall_work.runtime }}"
      when: "'runtime' in __gpu_uninstall_work"

    - name: Remove the toolkit
      gpuready.nvidia._host_step:
        step: remove_toolkit
        work: "{{ __gpu_uninstall_work.toolkit }}"
      when: "'toolkit' in __gpu_uninstall_work"

    - name: Remove the driver
      gpuready.nvidia._host_step:
        step: remove_driver
        work: "{{ __gpu_uninstall_work.driver }}"
      when: "'driver' in __gpu_uninstall_work"

    - name: Record that the host is done
      gpuready.nvidia._record:
        progress: done
  rescue:
    - name: Keep the cause for the table
      gpuready.nvidia._record:
        progress: failed
