---
# A role that is used alone narrows this to its own part.
__gpu_plan_parts: [driver, toolkit, runtime, operator]
