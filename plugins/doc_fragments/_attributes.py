# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode, where it changes nothing.
    support: full
  diff_mode:
    description: Shows what it changes when run in diff mode.
    support: none
"""

    CLUSTER = r"""
options: {}
requirements:
  - kubernetes >= 28.1.0
notes:
  - The module is in the action group C(gpuready.nvidia.cluster), whose defaults also reach kubernetes.core's modules.
"""
