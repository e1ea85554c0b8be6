---
# A rollback takes the same steps, and so is verified as strictly.
- name: Cordon the node, evict its GPU pods, and pause the operator's
  gpuready.nvidia._node_step:
    step: cordon_and_evict
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: __gpu_upgrade_transition.on_node is truthy

- name: Record that the host is changing
  gpuready.nvidia._record:
    progress: changing

- name: Make the old kernel the one to boot
  gpuready.nvidia._host_step:
    step: return_to_old_kernel
    work: "{{ __gpu_upgrade_transition.on_host }}"
  become: true
  register: __gpu_upgrade_old_kernel
  when: __gpu_upgrade_transition.is_rollback and __gpu_upgrade_transition.on_host.kernel is truthy

- name: Reboot into the old kernel
  ansible.builtin.include_tasks: reboot.yml
  when: __gpu_upgrade_old_kernel.needs_reboot | default(false)

- name: Stop the driver's services, and unload it
  gpuready.nvidia._host_step:
    step: unload_driver
    work: "{{ __gpu_upgrade_transition.on_host }}"
  become: true
  register: __gpu_upgrade_unloaded

- name: Evict the other pods before a reboot
  gpuready.nvidia._node_step:
    step: drain
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: __gpu_upgrade_transition.on_node is truthy and __gpu_upgrade_unloaded.needs_reboot

- name: Leave the container runtime to the operator's toolkit
  gpuready.nvidia._host_step:
    step: remove_handler
    work:
      handler: "{{ __gpu_upgrade_transition.owners.handler }}"
  become: true
  when: __gpu_upgrade_transition.drops_handler

- name: Change the packages
  gpuready.nvidia._host_step:
    step: "{{ 'roll_back' if __gpu_upgrade_transition.is_rollback else 'replace_packages' }}"
    work: "{{ __gpu_upgrade_transition.on_host }}"
  become: true
  register: __gpu_upgrade_packages

- name: Reboot, for a new kernel or a driver that wouldn't unload
  ansible.builtin.include_tasks: reboot.yml
  when: __gpu_upgrade_unloaded.needs_reboot or __gpu_upgrade_packages.needs_reboot | default(false)

- name: Check that the new kernel runs
  gpuready.nvidia._host_step:
    step: check_kernel
    work: "{{ __gpu_upgrade_transition.on_host }}"
  become: true
  when: __gpu_upgrade_transition.on_host.kernel is truthy and not __gpu_upgrade_transition.is_rollback

- name: Load the driver, with its services, MIG layout and CDI spec
  gpuready.nvidia._host_step:
    step: load
    work: "{{ __gpu_upgrade_transition.on_host }}"
  become: true
  when: __gpu_upgrade_transition.loads

- name: Plan the rest of the host as site would
  gpuready.nvidia._examine:
    then: plan
  become: true

- name: Set the driver up
  ansible.builtin.import_role:
    name: gpuready.nvidia.nvidia_driver
    tasks_from: apply
    rolespec_validate: false

- name: Set the Container Toolkit up
  ansible.builtin.import_role:
    name: gpuready.nvidia.nvidia_container_toolkit
    tasks_from: apply
    rolespec_validate: false

- name: Configure the container runtime
  ansible.builtin.import_role:
    name: gpuready.nvidia.nvidia_runtime
    tasks_from: apply
    rolespec_validate: false

- name: Keep pods working until the operator's toolkit is off everywhere
  gpuready.nvidia._host_step:
    step: link_hook
    work: "{{ __gpu_upgrade_transition.on_host }}"
  become: true
  when: __gpu_upgrade_transition.links_hook

- name: Verify the host
  gpuready.nvidia._examine:
    then: verify
    was_cut_off: "{{ __gpu_upgrade_was_cut_off }}"
  become: true

- name: Let the operator's pods back, and wait for the node's GPUs
  gpuready.nvidia._node_step:
    step: resume_operands
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: __gpu_upgrade_transition.on_node is truthy

- name: Run CUDA in a pod, on every free GPU
  gpuready.nvidia._node_step:
    step: prove
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: __gpu_upgrade_transition.on_node is truthy

- name: Compare the GPUs' health with what it was, now that they have worked
  gpuready.nvidia._examine:
    then: compare_health
  become: true
  when: __gpu_upgrade_transition.on_node is truthy

- name: Delete the host's journal and old packages, and make a new kernel the default
  gpuready.nvidia._host_step:
    step: finish
    work: "{{ __gpu_upgrade_transition.on_host }}"
  become: true

- name: Uncordon the node, unless someone else had cordoned it
  gpuready.nvidia._node_step:
    step: uncordon
  delegate_to: "{{ lookup('gpuready.nvidia._run').delegate }}"
  when: __gpu_upgrade_transition.on_node is truthy

- name: Record that the host is done
  gpuready.nvidia._record:
    progress: done
