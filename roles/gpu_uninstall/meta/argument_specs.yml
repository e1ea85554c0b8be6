---
argument_specs:
  main:
    short_description: Remove what the collection added to hosts and their cluster
    description:
      - A driver, toolkit or operator that was there before stays. It refuses while GPUs are in use, unless disruption is allowed.
    options:
      gpu_uninstall_crds:
        type: bool
        default: false
        description: Delete the operator's CRDs too, and with them every object of their kinds.
