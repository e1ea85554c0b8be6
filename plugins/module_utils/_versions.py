"""Comparing the dotted versions of drivers, runtimes, charts and Kubernetes."""

from __future__ import annotations

import re


def numbers(version: str | None) -> tuple[int, ...]:
    """The first dotted number in `version`: (1, 7, 24) for `containerd://1.7.24~ds1`. Empty if there is none."""
    found = re.search(r"[0-9]{1,9}(\.[0-9]{1,9})*", version or "")
    return tuple(map(int, found.group().split("."))) if found else ()
