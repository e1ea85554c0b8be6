"""What the decisions about a device plugin without an operator start from."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._cluster.deliveries.device_plugin.delivery import VERSION
from ....module_utils._cluster.summary import Node, Summary
from ....module_utils._host.runtime.model import HANDLER
from ....module_utils._nvidia.distributions import engine_of_node
from ....module_utils._nvidia.isolation import is_privileged
from ..._data import at
from .. import chart_release, helm, ownership
from ..context import ClusterContext
from ..isolation import BY_CDI, MOUNTS, Isolation
from ..model import Member, Observed, Owners
from ..operator import platforms

STRATEGY = "deviceListStrategy"
_HOOK = "/usr/bin/nvidia-ctk"  # the one that the plugin names in its CDI spec


class PluginContext(ClusterContext):
    def __init__(self, observed: Observed, cluster: Summary, members: dict[str, Member]) -> None:
        self.source = helm.plugins_source(observed.settings)
        version = chart_release.version(observed, self.source, VERSION)
        super().__init__(observed, cluster, members, version, cluster["delivery"])
        self.strategy_in_force: str | None = at(self.existing, "list_strategy")
        self.runtime_class = self._runtime_class()
        strategy = self.asked.get(STRATEGY) or self.strategy_in_force
        by_cdi = "cdi" in strategy if strategy else bool(self.nodes) and all(map(self._can_do_cdi, self.nodes))
        handler = cluster["runtime_classes"].get(self.runtime_class or HANDLER, self.runtime_class or HANDLER)
        self.owners = Owners(cdi=by_cdi, handler=handler)
        self.node_owners = {node["name"]: self._owners_of(node) for node in self.own_nodes}

    @property
    def operators_namespace(self) -> None:
        return None

    def _runtime_class(self) -> str | None:
        if not self.is_ours:
            return at(self.existing, "runtime_class") or None
        if "runtimeClassName" in self.asked or self.existing:
            return at({**self.stored, **self.asked}, "runtimeClassName") or None
        # AKS calls the handler otherwise, and makes it the default one.
        platform = ownership.platform_of(self.observed, self.nodes, self.members)
        return None if platform and platform.handler != HANDLER else HANDLER

    def _can_do_cdi(self, node: Node) -> bool:
        """Only a host can tell where its toolkit is."""
        host = member.snapshot if (member := self.members.get(node["name"])) else None
        has_hook = host and host["toolkit"]["ctk_path"] in (None, _HOOK) and not host["machine"]["immutable"]
        return bool(has_hook) and ownership.can_do_cdi(node, is_configured=True)

    def _owners_of(self, node: Node) -> Owners:
        """The plugin's pod has a runtime class, so no engine needs nvidia as its default handler."""
        is_containerd = engine_of_node(node["runtime"]) == "containerd"
        return self.owners if self.owners.cdi or is_containerd else replace(self.owners, cdi=None)

    def is_on_gke(self) -> bool:
        return any(map(platforms.is_gke, self.nodes))


class PluginIsolation(Isolation):
    _STRATEGY_VALUE = f"the plugin {STRATEGY}: {MOUNTS}"
    _context: PluginContext

    def _choose_strategy(self) -> str:
        context, in_force = self._context, self._context.strategy_in_force
        if chosen := context.asked.get(STRATEGY) or (None if context.is_ours else in_force):
            return "envvar" if chosen == "?" else str(chosen)
        return BY_CDI if context.owners.cdi else self._without_cdi(in_force)

    def _is_plugin_privileged(self) -> bool:
        context = self._context
        if not context.is_ours:
            return bool(at(context.existing, "is_privileged"))
        if context.asked.get("securityContext"):
            return is_privileged(context.asked)
        return context.asked.get("compatWithCPUManager", True) is True
