---
- name: Change the host
  become: true
  block:
    - name: Remove the handler, before its program
      gpuready.nvidia._undo_runtime:
        handler: "{{ __gpu_uninstall_host_work.runtime.handler }}"
      when: "'runtime' in __gpu_uninstall_host_work"

    - name: Remove the toolkit
      gpuready.nvidia._host_step:
        step: remove_toolkit
        work: "{{ __gpu_uninstall_host_work.toolkit }}"
      register: __gpu_uninstall_toolkit
      when: "'toolkit' in __gpu_uninstall_host_work"

    - name: Remove the driver
      gpuready.nvidia._host_step:
        step: remove_driver
        work: "{{ __gpu_uninstall_host_work.driver }}"
      register: __gpu_uninstall_driver
      when: "'driver' in __gpu_uninstall_host_work"

    - name: Note that its steps were taken
      ansible.builtin.set_fact:
        __gpu_uninstall_is_done: true
  rescue:
    - name: Keep the cause for the table
      gpuready.nvidia._keep_failure:
      register: __gpu_uninstall_failure
