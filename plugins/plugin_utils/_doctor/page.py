"""The report as one HTML page that needs nothing else, and runs no script."""

from __future__ import annotations

import re
from pathlib import Path

import jinja2

from ...module_utils._cluster.deliveries.detection import BY_NAME
from .report import Report, Row, headline

_ONE_ROW_EACH = 24


def _natural(row: Row) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits.group().zfill(10), row["name"])


def groups(rows: list[Row]) -> list[list[Row]]:
    """Broken ones first. On a large fleet, nodes that look alike share a row."""
    alike: dict[object, list[Row]] = {}
    for row in sorted(rows, key=_natural):
        looks = (tuple(row["stages"].values()), tuple(row["codes"]))
        alike.setdefault(looks if len(rows) > _ONE_ROW_EACH else row["name"], []).append(row)

    def urgency(group: list[Row]) -> tuple[int, bool]:
        states = [*group[0]["stages"].values(), "failed"]
        return states.index("failed"), not group[0]["codes"]

    return sorted(alike.values(), key=urgency)


def offered(group: list[Row]) -> dict[str, int]:
    totals: dict[str, int] = {}
    for name, count in (resource for row in group for resource in row["resources"].items()):
        totals[name] = totals.get(name, 0) + count
    return totals


def _columns(report: Report) -> dict[str, str]:
    """The title of each stage that the cluster's delivery has."""
    titles = {"device-plugin": "DRA driver", "resources": "slices"} if report["delivery"] == "dra" else {}
    return {stage: titles.get(stage, stage) for stage in ("host", *BY_NAME[report["delivery"] or "operator"].stages)}


def render(report: Report) -> str:
    # Jinja itself, and not Ansible's templating, which doesn't escape markup.
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(Path(__file__).with_name("page.html.j2").read_text("utf-8"))
    return template.render(
        report=report,
        headline=headline(report),
        columns=_columns(report),
        groups=groups(report["nodes"]),
        offered=offered,
    )
