"""What Helm knows: whether it is there, the release that is installed, and the chart that would be."""

from __future__ import annotations

import json
import os
import re
import shutil
from typing import Any, TypedDict

from .._diagnosis.finding import Failure, error
from .._host.system import Output, run


class Release(TypedDict):
    status: str
    chart: str
    version: str
    values: dict[str, Any]


class Helm(TypedDict):
    release: Release | None
    chart_version: str | None


def _helm(*arguments: str) -> Output:
    program = shutil.which("helm")
    if not program:
        remedy = "Install Helm 3 or 4 there, or set gpuready_cluster_delegate to a host that has it."
        raise Failure(error("requirement-missing", os.uname().nodename, cause="helm isn't on the PATH.", remedy=remedy))
    return run(program, *arguments, timeout=120)


def _release(name: str, target: list[str]) -> Release | None:
    history = _helm("history", name, "--max=1", "--output=json", *target)
    if "release: not found" in history.stderr:
        return None
    values = _helm("get", "values", name, "--output=json", *target)
    if history.status != 0 or values.status != 0:
        remedy = "Check that `helm list` works with this kubeconfig."
        evidence = [history.stderr or values.stderr]
        raise Failure(
            error("helm-failed", name, cause="Helm can't read the release.", remedy=remedy, evidence=evidence)
        )
    latest = json.loads(history.stdout)[-1]
    chart, version = re.split(r"-(?=v?[0-9]+\.[0-9])", latest["chart"], maxsplit=1)
    return {"status": latest["status"], "chart": chart, "version": version, "values": json.loads(values.stdout) or {}}


def _chart_version(chart: str, repository: str | None, version: str | None) -> str:
    options = [f"--{name}={value}" for name, value in {"repo": repository, "version": version}.items() if value]
    shown = _helm("show", "chart", *options, "--", chart)
    found = re.search(r"""(?m)^version: ["']?([^\s"']+)""", shown.stdout)
    if shown.status != 0 or not found:
        remedy = "Check gpu_operator_chart and gpu_operator_version. Offline, name a local copy of the chart."
        evidence = [shown.stderr or "Helm gave no answer."]
        raise Failure(
            error("chart-unavailable", chart, cause="Helm can't get the chart.", remedy=remedy, evidence=evidence)
        )
    return found.group(1)


def inspect(options: dict[str, Any]) -> Helm:
    connection = {"kubeconfig": options["kubeconfig"], "kube-context": options["context"]}
    target = [
        f"--{name}={value}"
        for name, value in {**connection, "namespace": options["release_namespace"]}.items()
        if value
    ]
    chart = options["chart_ref"]
    return {
        "release": _release(options["release_name"], target) if options["release_name"] else None,
        "chart_version": _chart_version(chart, options["chart_repo_url"], options["chart_version"]) if chart else None,
    }
