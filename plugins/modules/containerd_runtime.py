#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: containerd_runtime
short_description: Give containerd the nvidia handler, and undo that if containerd doesn't come back
version_added: 0.1.0
description:
  - Adds the C(nvidia) handler as a copy of the default handler, so that it has the same cgroup driver.
  - Edits the file that really holds the CRI settings, which may be an import. Comments and layout stay.
  - containerd itself loads the edit first, and its settings may differ from before only by what was asked for.
  - The service is restarted only if the file changed or the daemon runs on an older one. The daemon is then asked
    what it has loaded. If that is wrong, the old file is put back and containerd is started on it.
author:
  - The gpuready.nvidia contributors
requirements:
  - tomlkit, on the controller
extends_documentation_fragment:
  - gpuready.nvidia._attributes
attributes:
  diff_mode:
    support: full
    details: Registry passwords and tokens are masked.
options:
  path:
    description: The config that the daemon reads. It is created if there is none. At most 1 MiB.
    type: str
    default: /etc/containerd/config.toml
  executable:
    description: The containerd that validates. It must be the one that reads O(path).
    type: str
    default: containerd
  runtime_path:
    description: The program that the handler runs. It must exist, unless O(service) is empty.
    type: str
    default: /usr/bin/nvidia-container-runtime
  set_as_default:
    description:
      - V(true) makes C(nvidia) the default handler. Any pod whose image sets C(NVIDIA_VISIBLE_DEVICES) then gets GPUs.
      - V(false) puts C(runc) back where C(nvidia) is the default. Unset, the default is left as it is.
    type: bool
  enable_cdi:
    description: Switches CDI on or off, from containerd 1.7. Unset, it is left as it is.
    type: bool
  service:
    description: The systemd unit to restart and verify. If empty, the file is only edited and validated.
    type: str
    default: containerd
  timeout:
    description: Seconds that the service may take to come back.
    type: int
    default: 60
  state:
    description: V(absent) removes the handler, and its place as the default. CDI is left as it is.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Give containerd the nvidia handler and CDI
  gpuready.nvidia.containerd_runtime:
    enable_cdi: true
  become: true

- name: Prepare the config of an image that is being built
  gpuready.nvidia.containerd_runtime:
    path: /mnt/image/etc/containerd/config.toml
    service: ""
"""

RETURN = r"""
path:
  description: The file that holds the handler.
  returned: success
  type: str
restarted:
  description: Whether the service was restarted or, in check mode, would be.
  returned: success
  type: bool
backup:
  description: The copy of the old file under C(/var/lib/gpuready/backups), made when a service's file is edited. Else null.
  returned: success
  type: str
findings:
  description: What is wrong, causes first. Each has C(code), C(severity), C(subject), C(evidence), C(cause) and C(remedy).
  returned: failure
  type: list
  elements: dict
"""
