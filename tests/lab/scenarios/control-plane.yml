---
hosts:
  cpu-1: {control_plane: true}
