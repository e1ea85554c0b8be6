---
# The site playbook with its defaults, on a cluster.
scenario:
  name: default
