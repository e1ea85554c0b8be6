"""Counting what a command asks of the API server, by the server's own metrics."""

import contextlib
import re
from collections import Counter

from lab.client import kubectl

_OURS = ("nodes", "pods", "daemonsets", "events", "clusterpolicies", "nvidiadrivers")


def _so_far():
    metrics, counts = kubectl("get", "--raw=/metrics"), Counter()
    for labels, count in re.findall(r"(?m)^apiserver_request_total\{(.*)\} (\S+)$", metrics):
        found = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        if found["resource"] in _OURS:
            counts[found["verb"]] += int(float(count))
    return counts


@contextlib.contextmanager
def counted(title):
    before = _so_far()
    yield
    made = _so_far() - before
    print(f"  {title}: {', '.join(f'{count} {verb}' for verb, count in sorted(made.items()))}", flush=True)
