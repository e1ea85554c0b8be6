"""The lab's command line."""

import argparse
import os
import signal
import subprocess
import sys

from lab import control, paths
from lab.shell import LabError


def parse():
    parser = argparse.ArgumentParser(prog="lab")
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("up", help="boot a scenario and leave it up").add_argument("scenario")
    verbs.add_parser("down", help="stop the lab")
    verbs.add_parser("exec", help="run a command on the controller").add_argument("command", nargs="...")
    run = verbs.add_parser("run", help="boot a scenario, run a command on the controller, and stop")
    run.add_argument("scenario")
    run.add_argument("command", nargs="...")
    return parser.parse_args()


def execute(command):
    env = {**os.environ, "ANSIBLE_INVENTORY": str(paths.INVENTORY)}
    return subprocess.run(control.inside(*command), env=env, check=False).returncode


def main():
    arguments = parse()
    if arguments.verb == "up":
        control.up(arguments.scenario)
    elif arguments.verb == "down":
        control.down()
    elif arguments.verb == "exec":
        return execute(arguments.command)
    else:
        print(f"Booting the lab: {arguments.scenario}", flush=True)
        with control.booted(arguments.scenario):
            return execute(arguments.command)
    return 0


try:
    sys.exit(main())
except LabError as error:
    sys.exit(str(error))
except KeyboardInterrupt:
    sys.exit(128 + signal.SIGINT)
