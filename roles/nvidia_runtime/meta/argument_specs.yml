---
argument_specs:
  main:
    short_description: Configure the container runtime for NVIDIA GPUs
    description:
      - Gives containerd the C(nvidia) handler and CDI, restarts it if that changed anything, and verifies it.
    options:
      nvidia_runtime_set_as_default:
        type: bool
        default: false
        description:
          - Make C(nvidia) the default handler. Any pod whose image sets C(NVIDIA_VISIBLE_DEVICES) then gets GPUs without
            asking. V(false) leaves the default as it is.
