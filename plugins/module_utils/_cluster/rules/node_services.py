"""Why a host's Node isn't Ready, by its services."""

from __future__ import annotations

from ..._causes import catalogue, matching
from ..._core.codes import Code
from ..._core.findings import Finding, command, error
from ..._host.probe.snapshot import Host

_LAST_LINES = 3


def why_not_ready(host: Host, name: str) -> Finding | None:
    """Only the first that is down counts, if any is: the others' journals then tell of its absence."""
    services = host.get("node_services", {})
    down = [unit for unit, service in services.items() if service["state"] != "active"][:1]
    for unit in down or services:
        # What brought it down is the last that it said.
        journal, state = services[unit]["journal"][-_LAST_LINES if down else 0 :], services[unit]["state"]
        # One that was stopped on purpose may have had any error before.
        match = matching.best(["\n".join(journal)], catalogue.IN_JOURNALS) if state != "inactive" else None
        if match and (down or not match.pattern.is_symptom):
            lead = f"The node isn't Ready, since its {unit} {'is down' if down else 'fails'}"
            return match.finding(name, lead, matching.Place(name), [match.line])
    for unit in down:
        cause = f"The node isn't Ready, since its {unit} {'is stopped' if services[unit]['state'] == 'inactive' else 'keeps failing'}."
        remedy = f"On the node, run {command('systemctl', 'restart', unit)}. If it stops again, read {command('journalctl', '-e', '-u', unit)}."
        return error(
            Code.NODE_SERVICE_FAILED,
            name,
            cause=cause,
            remedy=remedy,
            evidence=services[unit]["journal"][-_LAST_LINES:],
        )
    return None
