---
- name: Take stock
  gpuready.nvidia._take_stock:
  register: __gpu_upgrade_stock
  run_once: true
