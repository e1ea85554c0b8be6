#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: host_info
short_description: Describe a host's NVIDIA GPUs, driver, toolkit and container runtime
version_added: 0.1.0
description:
  - Reads all that the collection decides from, in one call, and changes nothing.
  - Needs only the standard library of Python 3.9. It uses no C(lspci), and works where C(nvidia-smi) fails or hangs.
  - Without root it still works, and reports what it couldn't read.
author:
  - The gpuready.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpuready.nvidia._attributes
options:
  root:
    description:
      - The tree to describe. Any other than V(/), such as a mounted image, is judged from its files alone.
        No command is run, and no link is followed out of it.
    type: path
    default: /
  distribution:
    description:
      - Whose container runtime to describe, where V(auto) picks the wrong one of several. Case doesn't matter.
      - One of V(auto), V(containerd), V(k3s), V(rke2), V(microk8s), V(k0s), V(canonical), V(eks), V(crio), V(docker)
        and V(podman).
    type: str
    default: auto
  expected_gpus:
    description:
      - How many physical GPUs the host must have. With fewer, RV(findings) has an error.
      - By default, as many as it had when the collection last installed packages on it.
    type: int
    version_added: 0.2.0
  may_load_modules:
    description:
      - On a host outside any cluster, start CUDA even where that loads C(nvidia-uvm), as any CUDA program would.
      - Otherwise, and in check mode, CUDA is started only if that module is loaded.
    type: bool
    default: false
    version_added: 0.2.0
  read_journals:
    description: Also return RV(node_services).
    type: bool
    default: false
    version_added: 0.2.0
"""

EXAMPLES = r"""
- name: Look at the host
  gpuready.nvidia.host_info:
  become: true
  register: host

- name: Stop where a driver is there but doesn't work
  ansible.builtin.fail:
    msg: "{{ host.findings[0].cause }}"
  when: host.driver.state == 'broken'
"""

RETURN = r"""
gpus:
  description: The NVIDIA GPUs on the PCI bus.
  returned: success
  type: list
  elements: dict
  contains:
    address:
      description: The PCI address.
      type: str
      sample: "0000:01:00.0"
    device_id:
      description: The PCI device id, as four hexadecimal digits.
      type: str
      sample: "2330"
    architecture:
      description: In lower case, or V(unknown).
      type: str
      sample: hopper
    bound_driver:
      description: The kernel driver that has the GPU, or null.
      type: str
      sample: nvidia
    is_vgpu:
      description: Whether it is a virtual machine's part of a GPU.
      type: bool
    is_display_card:
      description: Whether its PCI class is that of a VGA controller.
      type: bool
    has_display:
      description: Whether the console or a monitor is on it.
      type: bool
    is_off_bus:
      description: Whether it has stopped answering on the bus.
      type: bool
    left_out:
      description:
        - Why it is no GPU for containers, or null.
        - V(excluded) by C(NVreg_ExcludedGpus) or C(driver_override), or V(too-old) for the driver of the other GPUs.
      type: str
    model:
      description: The name that a loaded driver gives it, or null.
      type: str
    mig:
      description: V(enabled), V(disabled), V(pending) where the mode changes at the next reset, or null.
      type: str
expected_gpus:
  description: The value of O(expected_gpus), or null.
  returned: success
  type: int
most_gpus_seen:
  description: How many GPUs the host had when the collection installed packages on it, or 0.
  returned: success
  type: int
health:
  description:
    - What a loaded driver says of its GPUs, or null.
    - C(gpus) has each one's C(address) and those readings that it gives, such as C(serial), C(dram_errors) and C(nvlinks).
    - C(events) are this boot's Xid and SXid lines that bear on the hardware. C(problem) says why there are no readings.
  returned: success
  type: dict
cuda:
  description: How many C(gpus) CUDA counts, or its C(error). Null on a node, and where it wasn't started.
  returned: success
  type: dict
rdma:
  description: The adapters' C(ports), whether the host C(has_peer_memory_module), and the bridges whose ACS C(redirects). Or null.
  returned: success
  type: dict
fabric:
  description: The addresses of the C(nvswitches), whether the fabric C(is_nvlink5), and Fabric Manager's C(manager_version).
  returned: success
  type: dict
kernels:
  description:
    - The C(running) kernel and the C(next) one, which is the newest in C(/boot). Either may be null.
    - Each has its C(release), whether it C(has_headers), and NVIDIA's C(module) for it or null. A module has
      C(path), C(version), C(flavor) and C(is_signed).
  returned: success
  type: dict
gpu_users:
  description: The processes that hold a GPU, each with C(pid), C(name), C(in_container) and C(in_docker).
  returned: success
  type: list
  elements: dict
driver:
  description: The NVIDIA driver. What doesn't apply or isn't known is null.
  returned: success
  type: dict
  contains:
    state:
      description: V(absent), V(healthy) or V(broken). For a broken one, RV(findings) has the cause.
      type: str
    origin:
      description: V(package), V(runfile), V(operator), V(image) or V(unknown).
      type: str
    version:
      description: The loaded version, or else the installed one.
      type: str
      sample: 580.178.04
    flavor:
      description: V(open) or V(proprietary).
      type: str
    loaded_version:
      description: The version of the module in the kernel.
      type: str
    disk_version:
      description: The version of the module that would be loaded.
      type: str
    library_version:
      description: The version of the NVML library that programs load.
      type: str
    smi:
      description: The C(path) of nvidia-smi, whether it C(ran), its C(status) and C(output), and the C(gpu_count) that it lists. A hung one has no status.
      type: dict
    dkms:
      description: Each source's C(name) and C(version), the kernels that it is C(installed_for), and any C(build_error) with its C(build_log).
      type: list
      elements: dict
    in_tree_modules:
      description: The loaded modules of nouveau and nova, each with whether it is in use.
      type: dict
    has_mps:
      description: Whether the host has C(nvidia-cuda-mps-control).
      type: bool
    kernel_log:
      description: The driver's last messages, where nvidia-smi doesn't list every GPU.
      type: list
      elements: str
boot:
  description: The C(files) that bear on loading the driver, the C(initramfs_tool), and whether the C(initramfs_is_stale).
  returned: success
  type: dict
services:
  description: Those of NVIDIA's systemd units that exist, each with C(is_active) and C(is_disabled).
  returned: success
  type: dict
node_services:
  description: With O(read_journals), the C(state) of the kubelet and of the runtime, and the last errors of each one's C(journal).
  returned: success
  type: dict
installed_by_us:
  description: Which of C(driver), C(fabric) and C(toolkit) the collection installed. V(false) marks an interrupted install.
  returned: success
  type: dict
missing_holds:
  description: For each of those, the packages that the collection holds and that are no longer held.
  returned: success
  type: dict
held_kernel:
  description:
    - The C(release) of a newer kernel that the collection's C(holds) keep back, or null.
    - It is read from the package manager's cached lists. The answer is kept in C(/run) until those change.
  returned: success
  type: dict
toolkit:
  description:
    - The Container Toolkit's C(packages), C(runtime_path), C(ctk_path), the text of its C(config), and its C(cdi_specs).
    - C(version) is set when all four packages are installed at one version.
  returned: success
  type: dict
packages:
  description:
    - The package C(manager), NVIDIA's C(installed) packages, the C(holds) and the C(repositories).
    - With dpkg, also its C(architecture), its C(unfinished) packages and the C(kernel_metapackages).
  returned: success
  type: dict
runtime:
  description: The container runtime of a running host that has a GPU, or null.
  returned: success
  type: dict
  contains:
    distribution:
      description: One of the values of O(distribution).
      type: str
    engine:
      description: V(containerd), V(crio), V(docker) or V(podman).
      type: str
    version:
      description: The engine's.
      type: str
    executable:
      description: The engine's program. C(service), C(socket) and C(config) tell where the rest of it is.
      type: str
    method:
      description: How it is configured; V(edit), V(template), V(drop-in), V(discovery) or V(cdi).
      type: str
    configured:
      description: The C(handlers), the C(default) one and C(cdi), as its files say. Null where they don't load, or CRI is off.
      type: dict
    loaded:
      description: The same, as the running daemon says. Null where it doesn't answer.
      type: dict
    damage:
      description: What earlier attempts left, each with its C(kind) and C(path).
      type: list
      elements: dict
kubernetes:
  description: The C(distribution), whether the host C(has_kubelet) and C(is_node), its C(api_server), and the path of an C(admin_kubeconfig).
  returned: success
  type: dict
machine:
  description:
    - The C(hostname), C(machine_id), C(boot_id), C(os), C(os_like), C(os_version), C(os_codename) and C(architecture).
    - The C(product) and its C(serial), as the firmware has them.
    - C(platform) is V(standard), V(tegra) or V(wsl2). C(secure_boot) and C(dkms_key_enrolled) tell which modules load.
    - It C(has_desktop) where a display manager is enabled.
    - C(immutable) is V(talos), V(bottlerocket), V(cos), V(rhcos) or null.
  returned: success
  type: dict
is_live:
  description: Whether O(root) is the running system.
  returned: success
  type: bool
unread:
  description: The paths that couldn't be read, each with the reason.
  returned: success
  type: dict
findings:
  description: What is wrong, causes first. Each has C(code), C(severity), C(subject), C(evidence), C(cause) and C(remedy).
  returned: always
  type: list
  elements: dict
"""

import os

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core import compile_once  # noqa: F401  # pylint: disable=unused-import
from ..module_utils._core.codes import Code
from ..module_utils._core.findings import Failure, error
from ..module_utils._core.system import System
from ..module_utils._health import faults
from ..module_utils._host.probe.snapshot import observe
from ..module_utils._host.rules import health
from ..module_utils._host.rules.host import diagnose, judged
from ..module_utils._nvidia.distributions import DISTRIBUTIONS


def main() -> None:
    options = {
        "root": {"type": "path", "default": "/"},
        "distribution": {"default": "auto"},
        "expected_gpus": {"type": "int"},
        "may_load_modules": {"type": "bool", "default": False},
        "read_journals": {"type": "bool", "default": False},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    root, distribution = module.params["root"], (module.params["distribution"] or "auto").strip().lower()
    if not os.path.isdir(root):
        module.fail_json(msg=f"root must be a directory, and {root} isn't one.")
    if distribution not in ("auto", *DISTRIBUTIONS):
        cause = f"The distribution must be one of auto, {', '.join(DISTRIBUTIONS)}, not {distribution}."
        module.fail_json(**Failure(error(Code.SETTING_INVALID, root, cause=cause, remedy="Correct it.")).result())
    may_load = module.params["may_load_modules"] and not module.check_mode
    host = observe(
        System(root),
        distribution,
        module.params["expected_gpus"],
        may_load_modules=may_load,
        reads_journals=module.params["read_journals"],
    )
    name = host["machine"]["hostname"] or root
    module.exit_json(**judged(host), findings=[*diagnose(host, name), *faults.findings(health.faults(host), name)])


if __name__ == "__main__":
    main()
