"""A node's whole life under the oldest and the newest ansible-core, with every module on Python 3.9."""

import os
import re

import pytest

from lab import control, paths
from lab.archive.catalog import NEWER, OLDER
from lab.client import playbook
from lab.delegate import lend_cluster_tools, share

# kubernetes.core.helm warns of a return value at every run, and Ansible then says how to silence such warnings.
NOT_OURS = re.compile(r"status\.values|can be disabled")


@pytest.mark.parametrize("core", [paths.OLDEST_CORE, paths.NEWEST_CORE], ids=lambda path: path.name)
def test_a_nodes_life(core, tmp_path):
    def run(name, *arguments, version=OLDER, **variables):
        ran = playbook(
            name,
            *arguments,
            env={"PATH": f"{core}/bin:{os.environ['PATH']}"},
            ansible_python_interpreter=f"{python}/bin/python",
            gpuready_cluster_delegate="cpu-1",
            gpu_operator_chart="/opt/chart",
            gpuready_driver_owner="host",
            nvidia_driver_package_version=version,
            **variables,
        ).succeeded()
        assert [each for each in re.findall(r".*WARNING\].*", ran.output) if not NOT_OURS.search(each)] == []
        return ran

    with control.booted("pair"):
        python = share(paths.OLDEST_PYTHON)
        lend_cluster_tools("cpu-1")

        assert run("site", "--check", "--diff").results["gpu-1"] == "would change"
        assert run("site").results["gpu-1"] == "proven"
        assert run("site").changed == {"cpu-1": 0, "gpu-1": 0}
        run("doctor", gpu_doctor_output_dir=tmp_path)
        assert NEWER in run("upgrade", version=NEWER, gpuready_allow_disruption=True).table["gpu-1"]["DRIVER"]
        assert run("uninstall").results["gpu-1"] == "removed"
