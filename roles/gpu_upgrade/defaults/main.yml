---
# meta/argument_specs.yml describes this.
gpu_upgrade_eviction_timeout: 600
