"""The GPU Operator's releases, and which of them suits a cluster."""

from __future__ import annotations

from ...module_utils._diagnosis.finding import Finding, warning
from ...module_utils._versions import numbers

SECURITY_FLOOR = "v26.3.2"
FIRST_WITH_CDI = (25, 10)

# The newest of each series, newest first, with the Kubernetes versions that NVIDIA supports it on.
_KUBERNETES = {
    "v26.7.0": ((1, 33), (1, 36)),
    "v26.3.3": ((1, 32), (1, 36)),
    "v25.10.1": ((1, 30), (1, 35)),
    "v25.3.4": ((1, 29), (1, 33)),
    "v24.9.2": ((1, 24), (1, 31)),
}


def newest_for(kubernetes: str) -> str | None:
    minor = numbers(kubernetes)[:2]
    return next((version for version, (first, last) in _KUBERNETES.items() if first <= minor <= last), None)


def below_floor(version: str) -> list[Finding]:
    if not numbers(version) or numbers(version) >= numbers(SECURITY_FLOOR):
        return []
    cause = f"GPU Operator {version} has published vulnerabilities that {SECURITY_FLOOR} fixes."
    return [warning("operator-below-security-floor", "cluster", cause=cause, remedy=f"Use {SECURITY_FLOOR} or later.")]
