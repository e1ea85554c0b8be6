---
# The roles alone in a play of the user, with settings that are not the defaults, and no cluster.
scenario:
  name: roles
