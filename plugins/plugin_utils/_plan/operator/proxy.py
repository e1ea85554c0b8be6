"""The proxy of the driver's container. One with a password goes into a Secret, as anyone may read a ClusterPolicy."""

from __future__ import annotations

import base64
import json
from typing import Any, Final

from ....module_utils._core.codes import Code
from ....module_utils._kube.objects import Object
from ..._data import at, deep_merge, nested
from .. import repositories
from ..context import ClusterChanges, refusal
from . import keys
from .context import OperatorContext

_SECRET, _SECRET_ENV, _ENV = "gpuready-proxy", "driver.secretEnv", "driver.env"
_ALLOW_EXPOSED: Final = "gpu_operator_allow_exposed_proxy_password"


def _variables(context: OperatorContext, changes: ClusterChanges) -> dict[str, str]:
    served = [
        context.members[name].settings for name, owners in context.node_owners.items() if owners.operator_has_driver
    ]
    everyone = [context.settings, *(member.settings for member in context.observed.members)]
    proxies = {json.dumps(proxy): proxy for settings in served or everyone if (proxy := repositories.proxy(settings))}
    if len(proxies) > 1 and served:
        cause = "The nodes that get the operator's driver have different proxies, and its container takes one."
        changes.findings.append(refusal(Code.SETTING_INVALID, cause, "Give them one gpuready_proxy, or host drivers."))
    return next(iter(proxies.values()), {})


def _why_no_secret(context: OperatorContext) -> tuple[str, str] | None:
    """And how to get one."""
    if not keys.is_read(_SECRET_ENV, context.version):
        return f"GPU Operator {context.version} takes no variables from a Secret", "Use v25.10 or later"
    if at(context.asked, _SECRET_ENV, default=_SECRET) not in ("", _SECRET):
        return f"your values give {_SECRET_ENV} to another Secret", "Put the proxy in that Secret instead"
    return None


def add_to(context: OperatorContext, changes: ClusterChanges) -> list[Object]:
    """Returns the Secret, if one is needed."""
    variables = _variables(context, changes)
    has_password = any("@" in value for value in variables.values())
    obstacle = _why_no_secret(context)
    if has_password and not obstacle:
        changes.values[_SECRET_ENV] = _SECRET
        data = {name: base64.b64encode(value.encode()).decode() for name, value in variables.items()}
        return [context.manifest("Secret", _SECRET, data=data)]
    if has_password and obstacle and not context.settings[_ALLOW_EXPOSED]:
        cause = f"The proxy's password would be readable in the ClusterPolicy, since {obstacle[0]}."
        changes.findings.append(refusal(Code.PROXY_PASSWORD_EXPOSED, cause, f"{obstacle[1]}, or set {_ALLOW_EXPOSED}."))
    if variables:
        changes.values[_ENV] = [{"name": name, "value": value} for name, value in sorted(variables.items())]
    return []


def without_exposed(stored: dict[str, Any], derived: dict[str, Any]) -> dict[str, Any]:
    """The stored values, less the variables that the Secret takes over. They would win over it."""
    env = at(stored, _ENV, default=[])
    others = [variable for variable in env if not variable["name"].lower().endswith("_proxy")]
    return deep_merge(stored, nested({_ENV: others})) if at(derived, _SECRET_ENV) and others != env else stored
