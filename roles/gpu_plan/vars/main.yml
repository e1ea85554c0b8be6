---
# A role that is used alone narrows this to its own part.
__gpu_plan_parts: [driver, toolkit, runtime, operator]

# On the controller, the kubernetes client is wherever Ansible itself is installed.
__gpu_plan_delegate_python: >-
  {{ ansible_playbook_python if __gpu_plan_survey.delegate == 'localhost'
     else hostvars[__gpu_plan_survey.delegate].ansible_python_interpreter | default('auto_silent') }}
