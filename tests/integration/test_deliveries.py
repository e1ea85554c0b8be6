"""The main path of the plugin alone, by CDI, and of DRA. tests/slow has their upgrades, and the plugin on K3s."""

from lab.client import get, playbook
from lab.operands import WITHOUT_DRA_EXTRAS
from lab.pods import gpu_nodes_in_pod

SCENARIO = "one-node"


def test_a_node_is_proven_with_the_plugin_alone_and_after_an_uninstall_under_dra():
    row = playbook("site", gpuready_delivery="device-plugin").succeeded().table["gpu-1"]
    assert (row["RUNTIME"].endswith("CDI"), row["OFFERS"], row["RESULT"]) == (True, "2 nvidia.com/gpu", "proven")
    assert gpu_nodes_in_pod("thief") == []

    assert playbook("uninstall").succeeded().results == {"gpu-1": "removed"}
    assert get("daemonsets", "--all-namespaces")["items"] == []

    ran = playbook("site", gpuready_delivery="dra", gpu_operator_values=WITHOUT_DRA_EXTRAS, gpu_operator_timeout=300)
    assert (ran.succeeded().table["gpu-1"]["OFFERS"], ran.results["gpu-1"]) == ("2 gpu.nvidia.com", "proven")
