"""The GPU Operator's releases, and which of them suits a cluster."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._diagnosis.finding import Finding, warning
from ....module_utils._versions import numbers

SECURITY_FLOOR = "v26.3.2"
FIRST_WITH_CDI = (25, 10)
FIRST_WITH_SOUND_POOLS = (25, 3, 1)  # before it, the operator can delete and recreate a pool's DaemonSet without end
FIRST_WITH_DEFAULT_POOL = FIRST_TO_MOVE_NODE_BY_NODE = (26, 7)

# The newest of each series, newest first, with the first and last versions that NVIDIA supports it on.
_SUPPORTED = {
    "v26.7.0": {"kubernetes": ((1, 33), (1, 36)), "openshift": ((4, 18), (4, 22))},
    "v26.3.3": {"kubernetes": ((1, 32), (1, 36)), "openshift": ((4, 17), (4, 21))},
    "v25.10.1": {"kubernetes": ((1, 30), (1, 35)), "openshift": ((4, 14), (4, 21))},
    "v25.3.4": {"kubernetes": ((1, 29), (1, 33)), "openshift": ((4, 12), (4, 19))},
    "v24.9.2": {"kubernetes": ((1, 24), (1, 31)), "openshift": ((4, 12), (4, 17))},
}
NEWEST_SERIES, OLDEST_SERIES = (numbers(each)[:2] for each in (next(iter(_SUPPORTED)), next(reversed(_SUPPORTED))))


@dataclass(frozen=True)
class Span:
    """The releases from `first`, and before `gone`."""

    first: tuple[int, ...] = ()
    gone: tuple[int, ...] = (9999,)

    def __contains__(self, version: str) -> bool:
        return self.first <= (numbers(version) or NEWEST_SERIES) < self.gone


def system_tag(name: str, release: str, operator: str) -> str:
    """What ends the tag of a driver's image. Newer operators drop the minor release of more systems."""
    major = release.partition(".")[0]
    since_26_3 = name == "rocky" or (name == "rhel" and numbers(major) >= (10,))
    is_short = operator in Span(first=(26, 3) if since_26_3 else (26, 7)) and name in ("rhel", "rocky", "ol")
    return name + (major if is_short else release)


def supported_on(version: str, platform: str = "kubernetes") -> list[str]:
    minor = numbers(version)[:2]
    return [release for release, spans in _SUPPORTED.items() if spans[platform][0] <= minor <= spans[platform][1]]


def below_floor(version: str) -> list[Finding]:
    if not numbers(version) or numbers(version) >= numbers(SECURITY_FLOOR):
        return []
    cause = f"GPU Operator {version} has published vulnerabilities that {SECURITY_FLOOR} fixes."
    return [warning("operator-below-security-floor", "cluster", cause=cause, remedy=f"Use {SECURITY_FLOOR} or later.")]
