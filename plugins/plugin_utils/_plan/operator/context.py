"""What the decisions about a ClusterPolicy start from."""

from __future__ import annotations

from functools import cached_property

from ....module_utils._cluster.summary import Node, Summary
from ....module_utils._nvidia.hardware import Generation
from ..._data import at
from .. import ownership
from ..context import ClusterContext
from ..model import Member, Observed
from . import generations


class OperatorContext(ClusterContext):
    def __init__(self, observed: Observed, cluster: Summary, members: dict[str, Member], version: str) -> None:
        super().__init__(observed, cluster, members, version, cluster["operator"])
        self.owners = ownership.decide(observed, cluster, members, version)
        self.node_owners = ownership.by_node(observed, cluster, members, self.owners, version)

    @cached_property
    def may_roll(self) -> bool:
        """Whether the operator may replace drivers, a node at a time."""
        return self.may_disrupt or self.observed.scope.is_upgrade

    @cached_property
    def starts_toolkit(self) -> bool:
        return self.owners.toolkit == "operator" and (self.is_first_install or not at(self.existing, "toolkit"))

    def system_of(self, node: Node) -> str:
        return ownership.system_of(node, self.members.get(node["name"]), self.version)

    def generations_of(self, node: Node) -> set[Generation]:
        return generations.of_node(self.observed, node, self.members.get(node["name"]))
