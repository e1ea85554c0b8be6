---
- name: Reboot the host
  ansible.builtin.import_role:
    name: gpuready.nvidia.nvidia_driver
    tasks_from: reboot
    rolespec_validate: false
  vars:
    __nvidia_driver_reboot_timeout: "{{ __gpu_upgrade_transition.on_host.reboot_timeout }}"
  become: true

- name: Report a connection that was lost before the reboot
  gpuready.nvidia._examine:
    then: verify
    was_cut_off: true
  become: true
  when: __nvidia_driver_reboot is unreachable
