---
- name: Give one host a mirror entry of its administrator's own
  hosts: gpu-2
  gather_facts: false
  become: true
  tasks:
    - name: Fetch the key
      ansible.builtin.get_url:
        url: "{{ gpuready_mirror }}/nvidia.github.io/libnvidia-container/gpgkey"
        dest: /etc/apt/keyrings/mirror.asc
        mode: "0644"

    - name: Add the entry
      ansible.builtin.copy:
        content: |
          Types: deb
          URIs: {{ gpuready_mirror }}/nvidia.github.io/libnvidia-container/stable/deb/$(ARCH)/
          Suites: /
          Signed-By: /etc/apt/keyrings/mirror.asc
        dest: /etc/apt/sources.list.d/mirror.sources
        mode: "0644"

- name: Use the roles alone
  hosts: all
  gather_facts: false
  vars:
    nvidia_container_toolkit_version: 1.19.1
    nvidia_runtime_set_as_default: "yes"
  roles:
    - gpuready.nvidia.nvidia_container_toolkit
    - gpuready.nvidia.nvidia_runtime
