---
- name: Install the four packages at one version
  gpuready.nvidia._packages:
    manager: "{{ __nvidia_container_toolkit_work.packages.manager }}"
    request: "{{ __nvidia_container_toolkit_work.packages.request }}"
    proxy: "{{ __nvidia_container_toolkit_work.packages.proxy }}"
    lock_timeout: "{{ __nvidia_container_toolkit_work.packages.lock_timeout }}"
  when: __nvidia_container_toolkit_work.packages is truthy

- name: Merge the settings into its config
  ansible.builtin.command:
    argv: "{{ ['nvidia-ctk', 'config', '--in-place'] + __nvidia_container_toolkit_work.config }}"
  when: __nvidia_container_toolkit_work.config is truthy
  changed_when: true

- name: Write the CDI spec for the driver
  ansible.builtin.command:
    argv: [nvidia-ctk, cdi, generate, "--output={{ item }}"]
  loop: "{{ __nvidia_container_toolkit_work.cdi_specs }}"
  changed_when: true

# Without a reload of systemd, which could take the GPUs from running containers. It counts from the next boot.
- name: Keep the CDI spec current  # noqa: command-instead-of-module
  ansible.builtin.command:
    argv: "{{ ['systemctl', 'enable', '--no-reload'] + __nvidia_container_toolkit_work.units }}"
  when: __nvidia_container_toolkit_work.units is truthy
  changed_when: true
