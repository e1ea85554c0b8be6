"""The login to the registry that has a copy of every image."""

from __future__ import annotations

import base64
import json

from ...module_utils._core.codes import Code
from ...module_utils._core.findings import Finding
from ...module_utils._kube import objects
from ...module_utils._kube.objects import Object
from .context import ClusterContext, refusal

_PULL_SECRET = "gpuready-registry"


def login(context: ClusterContext) -> list[Object]:
    """The pull secret, if the settings make one."""
    settings = context.settings
    user, password = settings["gpu_operator_registry_username"], settings["gpu_operator_registry_password"]
    if not (user and password and (registry := settings["gpu_operator_registry"])):
        return []
    token = base64.b64encode(f"{user}:{password}".encode()).decode()
    config = {"auths": {registry.partition("/")[0]: {"auth": token}}}
    data = {".dockerconfigjson": base64.b64encode(json.dumps(config).encode()).decode()}
    return [context.manifest("Secret", _PULL_SECRET, type="kubernetes.io/dockerconfigjson", data=data)]


def pull_secrets(context: ClusterContext) -> list[str]:
    return [*context.settings["gpu_operator_pull_secrets"], *map(objects.name, login(context))]


def findings(context: ClusterContext) -> list[Finding]:
    settings = context.settings
    if login(context) or not (settings["gpu_operator_registry_username"] or settings["gpu_operator_registry_password"]):
        return []
    cause = (
        "gpu_operator_registry_username and gpu_operator_registry_password need each other, and gpu_operator_registry."
    )
    return [refusal(Code.SETTING_INVALID, cause, "Set all three.")]
