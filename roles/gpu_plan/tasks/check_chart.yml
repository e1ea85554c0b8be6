---
- name: Render the chart with its values
  gpuready.nvidia._operator:
    step: check_chart
  register: __gpu_plan_chart
