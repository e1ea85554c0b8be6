"""A host after its packages have changed: what is left for the ordinary roles, and whether it has arrived."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._core.findings import Failure, errors
from ..._data import at
from ..._verdict import Machine, of_health
from .. import host
from ..model import UPGRADE, HostPlan, Member, Owners
from ..settings import overridden
from .baseline import in_hand
from .move import Transition

_PARTS = ("driver", "toolkit", "runtime", UPGRADE)


def plan(member: Member, transition: Transition) -> HostPlan:
    seen = replace(in_hand(member), settings=overridden(member.settings, transition["settings"]))
    node = transition["on_node"]["node"] if transition["on_node"] else None
    planned, findings = host.plan(seen, Owners(**transition["owners"]), node, _PARTS)
    if errors(findings):
        raise Failure(*errors(findings))
    return planned


def _differs(actual: str | None, wanted: str | None) -> bool:
    """`wanted` may be a branch."""
    return bool(wanted) and not f"{actual}.".startswith(f"{wanted}.")


def compare_health(member: Member, transition: Transition) -> None:
    """Fails for a fault that the host didn't have. A rollback isn't held to that: it has nowhere else to go."""
    known = transition["on_host"]["before"].get("faults")
    if not member.snapshot:
        raise Failure(*member.findings)
    if known is not None and not transition["is_rollback"]:
        machine = Machine(
            member.name,
            member.snapshot,
            None,
            known_faults=known,
            baseline=transition["on_host"]["before"].get("health"),
        )
        if worse := errors(of_health(machine)):
            raise Failure(*worse)


def verify(member: Member, transition: Transition) -> str:
    """Returns the host's fingerprint."""
    planned, current = plan(member, transition), member.snapshot
    left = [*planned["steps"], *(["It needs a reboot."] if planned["reboot_due"] else [])]
    if not current or not planned["has_gpu"]:
        left.append("Its GPUs are gone.")
    else:
        actual = {"driver": current["driver"]["loaded_version"], "toolkit": current["toolkit"]["version"]}
        wanted = {"driver": transition["driver"], "toolkit": transition["toolkit"]}
        left += [
            f"Its {part} is {actual[part]}, not {version}."
            for part, version in wanted.items()
            if _differs(actual[part], version)
        ]
        move, running = transition["on_host"].get("kernel"), at(current, "kernels.running.release")
        if move and running != (release := move["old" if transition["is_rollback"] else "new"]):
            left.append(f"Its kernel is {running}, not {release}.")
    if left:
        raise host.not_effective(member.name, left)
    compare_health(member, transition)
    return host.fingerprint(member, Owners(**transition["owners"]))
