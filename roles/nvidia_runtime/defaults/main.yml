---
# meta/argument_specs.yml describes these, and the variables that are unset by default.
nvidia_runtime_set_as_default: false
nvidia_runtime_create_class: true
