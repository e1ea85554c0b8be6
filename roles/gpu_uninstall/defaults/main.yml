---
# meta/argument_specs.yml describes this.
gpu_uninstall_crds: false
