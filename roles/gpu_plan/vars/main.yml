---
# A role that is used alone narrows this to its own part.
__gpu_plan_parts: [driver, toolkit, runtime, operator]
__gpu_plan_wants_cluster: >-
  {{ 'operator' in __gpu_plan_parts or ('runtime' in __gpu_plan_parts and __gpu_plan_survey.wants_class) }}

# The doctor goes on without what it can't reach.
__gpu_plan_is_lenient: false
