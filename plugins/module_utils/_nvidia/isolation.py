"""Whether a pod that asks for no GPU can take them all by setting NVIDIA_VISIBLE_DEVICES."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Final

from .._core.codes import Code
from .._core.findings import Finding, finding

SETTING: Final = "nvidia_container_toolkit_isolate_gpus"
# Of the operator's toolkit and device plugin.
ACCEPTS_VARIABLE = "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED"
ACCEPTS_MOUNTS = "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS"
STRATEGY = "DEVICE_LIST_STRATEGY"
FIRST_WITH_CDI_ALONE = (
    25,
    10,
)  # under an earlier operator, CDI comes with the variable, whatever devicePlugin.env says


def variable(section: Any, name: str) -> str | None:
    """From the `env` of a container, or of a ClusterPolicy's section. One that is read from elsewhere gives `?`."""
    entries = section.get("env") if isinstance(section, dict) else None
    matching = [entry for entry in entries or [] if entry.get("name") == name]
    return str(matching[-1].get("value", "?" if "valueFrom" in matching[-1] else "")) if matching else None


def is_off(value: str | None) -> bool:
    return str(value).lower() in ("false", "f", "0")


def is_privileged(container: dict[str, Any]) -> bool:
    """As the toolkit sees it."""
    context = container.get("securityContext") or {}
    added = {name.upper().removeprefix("CAP_") for name in (context.get("capabilities") or {}).get("add") or []}
    return bool({"ALL", "SYS_ADMIN"} & added or context.get("privileged"))


def exposed(subject: str, remedy: str, evidence: Iterable[str] = ()) -> Finding:
    cause = "A pod that asks for no GPU gets them all under the nvidia handler, by NVIDIA_VISIBLE_DEVICES=all."
    return finding("info", Code.GPUS_EXPOSED_TO_ALL_PODS, subject, cause=cause, remedy=remedy, evidence=evidence)


def of_policy(policy: dict[str, Any] | None) -> Iterator[Finding]:
    """A host's own toolkit is judged with the host. With NRI there is no nvidia handler."""
    spec = (policy or {}).get("spec", {})
    toolkit = spec.get("toolkit", {})
    has_handler = policy and toolkit.get("enabled") is not False and not spec.get("cdi", {}).get("nriPluginEnabled")
    if has_handler and not is_off(variable(toolkit, ACCEPTS_VARIABLE)):
        yield exposed("operator", f"Run gpuready.nvidia.site; on someone else's install, with {SETTING} set.")
