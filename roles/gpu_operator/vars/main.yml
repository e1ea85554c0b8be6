---
__gpu_operator_plan: "{{ __gpu_plan_fleet.cluster }}"
