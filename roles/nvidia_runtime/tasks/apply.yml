---
- name: Give containerd the nvidia handler
  gpuready.nvidia.containerd_runtime:
    path: "{{ __nvidia_runtime_work.path }}"
    executable: "{{ __nvidia_runtime_work.executable }}"
    runtime_path: "{{ __nvidia_runtime_work.runtime_path }}"
    enable_cdi: "{{ __nvidia_runtime_work.enable_cdi or omit }}"
    set_as_default: "{{ __nvidia_runtime_work.set_as_default or omit }}"
  become: true
  when: "'runtime' in __gpu_plan_fleet.hosts[inventory_hostname].work"
