---
- name: Ask the repository for the chart
  gpuready.nvidia._helm_info:
    chart_ref: "{{ __gpu_plan_fleet.cluster.helm.chart_ref }}"
    chart_repo_url: "{{ __gpu_plan_fleet.cluster.helm.chart_repo_url }}"
    chart_version: "{{ __gpu_plan_fleet.cluster.helm.chart_version }}"
