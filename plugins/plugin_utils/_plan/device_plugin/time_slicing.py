"""Time-slicing by the plugin alone. A node with no such setting is left as it is."""

from __future__ import annotations

from collections.abc import Collection

from ....module_utils._cluster.resources import GPU
from ....module_utils._cluster.steps import WaitForGpus
from ....module_utils._cluster.summary import Node
from ....module_utils._core.codes import Code
from ....module_utils._core.findings import names
from ....module_utils._host.rules import gpu_count
from ....module_utils._kube.steps import Result, Step
from ....module_utils._nvidia.labels import SHARING_LABEL
from ....module_utils._operator.layouts import SHARING_MAP, LabelLayouts
from ..._data import at
from .. import sharing
from ..context import ClusterChanges, refusal
from ..sharing import WHOLE
from .context import PluginContext


class TimeSlicing:
    def __init__(self, context: PluginContext) -> None:
        self._context, self.planned = context, ClusterChanges()
        self.resources: dict[str, dict[str, int]] = {}
        self._labels: dict[str, str] = {}  # by node, where it changes
        self._entries = {WHOLE: sharing.WHOLE_CONFIG}
        for node in context.own_nodes:
            if desired := sharing.desired_layout(context.members[node["name"]].settings):
                self._plan(node, desired)
        is_requested = len(self._entries) > 1 or bool(self._labels)
        if is_requested and (at(context.asked, "config.name") or at(context.asked, "config.map")):
            cause = "Time-slicing needs the collection's own ConfigMap, and your values give the plugin another config."
            self.planned.findings.append(refusal(Code.LAYOUT_INVALID, cause, "Use one of the two."))
        elif is_requested or at(context.stored, "config.name") == SHARING_MAP:
            self.planned.values = {"config.name": SHARING_MAP, "config.default": WHOLE}
            self.planned.steps = sharing.writing(context, SHARING_MAP, self._entries)
        if self._labels and context.is_limited and at(context.stored, "config.name") != SHARING_MAP:
            cause = "These nodes need new values for their sharing, which restarts the plugin on those that --limit leaves out."
            self.planned.findings.append(refusal(Code.CHANGE_DEFERRED, cause, "Run without --limit."))

    def _devices(self, node: Node) -> dict[str, int]:
        """Before sharing. 0 where only the name is known."""
        host = self._context.members[node["name"]].snapshot
        offered = sorted({name.removesuffix(".shared") for name in node["resources"]})
        if host and host["gpus"] and not host["driver"]["has_mig"] and offered in ([], [GPU]):
            return {GPU: gpu_count.served(host)}
        return dict.fromkeys(offered or [GPU], node["gpu_counts"]["offered"] if len(offered) == 1 else 0)

    def _plan(self, node: Node, desired: sharing.DesiredLayout) -> None:
        devices = self._devices(node)
        key, config = sharing.entry(desired, list(devices))
        self._entries[key] = config
        if key != node["labels"].get(SHARING_LABEL, WHOLE):
            self._labels[node["name"]] = key
        if all(devices.values()):
            suffix = ".shared" if desired.renames and desired.replicas > 1 else ""
            self.resources[node["name"]] = {name + suffix: count * desired.replicas for name, count in devices.items()}

    def steps(self, chosen: Collection[str], release: str) -> list[Step[Result]]:
        context = self._context
        steps: list[Step[Result]] = []
        for group in sharing.batches(context, [name for name in self._labels if name in chosen], context.serving):
            labels: dict[str, dict[str, str | None]] = {name: {SHARING_LABEL: self._labels[name]} for name in group}
            summary = [
                f"set the sharing {key} on {names([name for name in group if self._labels[name] == key])}"
                for key in dict.fromkeys(map(self._labels.get, group))
            ]
            readers = f"app.kubernetes.io/instance={release},app.kubernetes.io/name!=node-feature-discovery"
            resources = {name: self.resources[name] for name in group if name in self.resources}
            steps += [
                LabelLayouts(context.namespace, labels, summary, readers),
                WaitForGpus(None, group, context.settings["gpu_operator_timeout"], resources),
            ]
        return steps
