"""A first site on the demo's scenario, less the time in which it waits for pods."""

import re
import time

from lab import control, released
from lab.client import start_playbook

_STAGE = re.compile(r"TASK \[(?:.* : )?(.*)\]|cluster: (.*)|PLAY ")


def _seconds(env):
    with control.booted("preinstalled"):
        began = since = time.monotonic()
        running, waited, is_waiting = start_playbook("site", env=env), 0, False
        for stage in filter(None, map(_STAGE.match, running.lines())):
            waited += time.monotonic() - since if is_waiting else 0
            since, is_waiting = time.monotonic(), (stage[1] or stage[2] or "").startswith(("Wait", "Prove"))
        running.result().succeeded()
        return time.monotonic() - began, waited


def of_the_demo():
    print("a first site on a GPU node and a CPU node")
    for name, env in {"site": {}, "site, as released": released.environment()}.items():
        whole, waited = _seconds(env)
        print(f"  {name:<32} {whole:6.1f} s, and {whole - waited:6.1f} s less its waits", flush=True)
