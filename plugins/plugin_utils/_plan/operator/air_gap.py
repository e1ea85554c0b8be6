"""One registry for every image, and one CA and package source for the driver's container."""

from __future__ import annotations

import base64
import json
import posixpath
from typing import Any

from ....module_utils._core.codes import Code
from ....module_utils._core.findings import warning
from ....module_utils._kube.objects import Object
from ....module_utils._operator.changes import ApplyObjects
from . import applied, proxy
from .context import ClusterChanges, OperatorContext, refusal
from .releases import Span

NFD_IMAGE = "nfd/node-feature-discovery"
ORIGINS = {"nvidia/": "nvcr.io", NFD_IMAGE: "registry.k8s.io"}  # by how an image's path starts
_TOP, _K8S, _CLOUD = "nvidia", "nvidia/k8s", "nvidia/cloud-native"

# A mirror keeps each image's path. These are the sections that have one, with the releases that use that path.
_PATHS = (
    (_TOP, Span(), "operator driver devicePlugin gfd sandboxDevicePlugin"),
    (_K8S, Span(), "toolkit dcgmExporter"),
    (
        _CLOUD,
        Span(),
        "driver.manager dcgm migManager gds gdrcopy ccManager vgpuDeviceManager vgpuManager.driverManager vfioManager.driverManager",
    ),
    (_CLOUD, Span(gone=(25, 10)), "validator nodeStatusExporter"),
    (_TOP, Span(first=(25, 10)), "validator nodeStatusExporter"),
    (_TOP, Span(gone=(26, 3)), "vfioManager operator.initContainer"),
    (_CLOUD, Span(gone=(26, 3)), "kataManager"),
    (_CLOUD, Span(first=(26, 3)), "vfioManager kataSandboxDevicePlugin"),
    (_TOP, Span(first=(26, 7)), "draDriver"),
)
_PULL_SECRET = "gpuready-registry"
# Setting: its ConfigMap, the value that names it, and its file. Ubuntu reads only certificates named .crt.
_FILES = {
    "gpu_operator_ca_file": ("gpuready-ca", "driver.certConfig.name", "gpuready.crt"),
    "gpu_operator_driver_repository_file": ("gpuready-repository", "driver.repoConfig.configMapName", None),
}


def _sections(version: str) -> dict[str, str]:
    return {name: path for path, span, sections in _PATHS if version in span for name in sections.split()}


def _registry(context: OperatorContext, registry: str) -> dict[str, Any]:
    values = {f"{name}.repository": f"{registry}/{path}" for name, path in _sections(context.version).items()}
    return {**values, "node-feature-discovery.image.repository": f"{registry}/{NFD_IMAGE}"}


def _pull_secrets(context: OperatorContext, secrets: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {
        f"{name}.imagePullSecrets": secrets for name in _sections(context.version) if "." not in name
    }
    return {**values, "node-feature-discovery.imagePullSecrets": [{"name": secret} for secret in secrets]}


def _login(context: OperatorContext, registry: str, user: str, password: str) -> Object:
    token = base64.b64encode(f"{user}:{password}".encode()).decode()
    config = {"auths": {registry.partition("/")[0]: {"auth": token}}}
    data = {".dockerconfigjson": base64.b64encode(json.dumps(config).encode()).decode()}
    return context.manifest("Secret", _PULL_SECRET, type="kubernetes.io/dockerconfigjson", data=data)


def _images(context: OperatorContext, changes: ClusterChanges) -> list[Object]:
    registry, secrets = context.settings["gpu_operator_registry"], list(context.settings["gpu_operator_pull_secrets"])
    user, password = (
        context.settings["gpu_operator_registry_username"],
        context.settings["gpu_operator_registry_password"],
    )
    login = _login(context, registry, user, password) if registry and user and password else None
    if (user or password) and not login:
        cause = "gpu_operator_registry_username and gpu_operator_registry_password need each other, and gpu_operator_registry."
        changes.findings.append(refusal(Code.SETTING_INVALID, cause, "Set all three."))
    elif login:
        secrets.append(_PULL_SECRET)
    if registry and context.is_openshift:
        cause = "On OpenShift the images come from the catalog, so gpu_operator_registry doesn't reach them."
        remedy = "Mirror the catalog, and name it as gpu_operator_catalog."
        changes.findings.append(warning(Code.VALUE_IGNORED, "cluster", cause=cause, remedy=remedy))
    elif registry:
        changes.values |= _registry(context, registry.rstrip("/"))
    changes.values |= _pull_secrets(context, secrets) if secrets else {}
    return [login] if login else []


def plan(context: OperatorContext) -> ClusterChanges:
    changes = ClusterChanges()
    wanted = _images(context, changes)
    # OpenShift hands the driver its cluster's proxy itself, and someone else's release keeps its own.
    if context.owners.operator_has_driver and context.is_ours and not context.is_openshift:
        wanted += proxy.add_to(context, changes)
    for setting, text in context.observed.texts.items() if context.owners.operator_has_driver else ():
        name, path, file = _FILES[setting]
        changes.values[path] = name
        wanted.append(
            context.manifest(
                "ConfigMap", name, data={file or posixpath.basename(str(context.settings.get(setting))): text}
            )
        )
    stamped = [(manifest, context.kept(manifest["metadata"]["name"])) for manifest in map(applied.stamped, wanted)]
    # What exists is read by the other nodes too.
    stale = [
        manifest
        for manifest, live in stamped
        if not applied.is_current(manifest, live) and not (live and context.is_limited)
    ]
    changes.steps = [ApplyObjects(stale)] if stale else []
    return changes
