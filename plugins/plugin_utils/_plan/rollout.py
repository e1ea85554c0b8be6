"""The order in which hosts change."""

from __future__ import annotations


def batches(workers: list[str], servers: list[str], size: str) -> list[list[str]]:
    """One worker as the canary, then the others `size` at a time, then each control-plane host alone."""
    count = max(1, len(workers) * int(size[:-1]) // 100 if size.endswith("%") else int(size))
    others = [workers[first : first + count] for first in range(1, len(workers), count)]
    return [*([workers[:1]] if workers else []), *others, *([name] for name in servers)]
