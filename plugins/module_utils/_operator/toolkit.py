"""Restarting the operator's toolkit on some nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._core.findings import names
from .._kube import objects
from .._kube.steps import Context, Result, Step
from .repair import delete_pods


@dataclass(frozen=True)
class RestartToolkit(Step[Result]):
    """The validator follows, since its new pod shows that the nvidia handler works again."""

    title = "Restart the toolkit where its programs are gone"
    namespace: str
    nodes: list[str]

    def describe(self) -> Sequence[str]:
        return [f"restart the toolkit's pod on {names(self.nodes)}, which installs its programs again"]

    def run(self, context: Context) -> Result:
        changed = False
        for node in self.nodes:
            for app in ("nvidia-container-toolkit-daemonset", "nvidia-operator-validator"):
                pods = context.api.list(f"/api/v1/namespaces/{self.namespace}/pods", label_selector=f"app={app}")
                changed |= delete_pods(context.api, [pod for pod in pods if objects.node_of(pod) == node])
        return {"changed": changed}
