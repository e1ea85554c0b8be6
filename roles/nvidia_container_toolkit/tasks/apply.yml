---
- name: Install the toolkit
  when: "'toolkit' in __gpu_plan_fleet.hosts[inventory_hostname].work"
  become: true
  vars:
    __nvidia_container_toolkit_repository: "{{ __nvidia_container_toolkit_work.repository }}"
  block:
    - name: Fetch the repository's key
      ansible.builtin.get_url:
        url: "{{ __nvidia_container_toolkit_repository.key_url }}"
        dest: "{{ __nvidia_container_toolkit_repository.key_file }}"
        mode: "0644"
        force: true
      when: __nvidia_container_toolkit_repository.is_new and not ansible_check_mode

    - name: Add the repository, if apt accepts its signature
      ansible.builtin.copy:
        content: "{{ __nvidia_container_toolkit_repository.entry }}"
        dest: "{{ __nvidia_container_toolkit_repository.file }}"
        mode: "0644"
        backup: true
        validate: "{{ __nvidia_container_toolkit_refresh }}%s"
      when: __nvidia_container_toolkit_repository.is_new

    - name: Refresh the repository that the host already has
      ansible.builtin.command: "{{ __nvidia_container_toolkit_refresh }}{{ __nvidia_container_toolkit_repository.file | quote }}"
      when: not __nvidia_container_toolkit_repository.is_new
      changed_when: false

    - name: Install the four packages at one version
      ansible.builtin.apt:
        name: "{{ __nvidia_container_toolkit_work.packages }}"
        allow_downgrade: true
        fail_on_autoremove: true
        lock_timeout: 300
      when: not ansible_check_mode

    # apt can't be asked about a repository that check mode hasn't added.
    - name: Tell which packages would be installed
      ansible.builtin.debug:
        msg: "{{ __nvidia_container_toolkit_work.packages }}"
      when: ansible_check_mode
      changed_when: true
