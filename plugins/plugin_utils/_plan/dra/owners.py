"""Who supplies what to a node whose GPUs are handed out by DRA. Nothing in the cluster configures its runtime."""

from __future__ import annotations

from ....module_utils._cluster.summary import Node, Summary
from ....module_utils._nvidia.labels import DRIVER
from ..._data import at
from ..model import Member, Owners
from ..ownership import OPTED_OUT

OF_THE_HOSTS = Owners(cdi=True)


def of_node(cluster: Summary, node: Node, member: Member) -> Owners:
    host = member.snapshot
    if host and host["driver"]["state"] != "absent":
        has_operators_driver = host["driver"]["origin"] == "operator"
    else:
        has_operators_driver = bool(at(cluster, "delivery.has_drivers")) and node["labels"].get(DRIVER) not in OPTED_OUT
    # The DRA driver brings the one program of the toolkit that it needs, so a node that works without it stays so.
    needs_no_toolkit = node["resources"] and host and not host["toolkit"]["runtime_path"]
    return (
        Owners("operator", has_operators_driver, cdi=True) if has_operators_driver or needs_no_toolkit else OF_THE_HOSTS
    )
