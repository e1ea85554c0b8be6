"""What tests do with a lab that is up: run Ansible on its controller, and look at its hosts and its cluster."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
import threading
from dataclasses import dataclass

import yaml

from lab import control, paths
from lab.shell import run, wait_until

# Everything that a run could change on a host, in a form that can be compared.
_HOST_STATE = """
find /etc /usr/bin /usr/share/keyrings /var/lib/dpkg /var/lib/apt /var/lib/gpuready -type f -printf '%p %s %T@\\n' \
    2>/dev/null | sort
systemctl show --property=InvocationID containerd
"""
_RUNS = itertools.count()


@dataclass(frozen=True)
class Ran:
    status: int
    output: str

    def __repr__(self):
        return "\n".join([f"exit {self.status}:", *(line[:400] for line in self.output.splitlines()[-60:])])

    def succeeded(self):
        assert self.status == 0, repr(self)
        return self

    def failed_with(self, *texts):
        assert self.status != 0, repr(self)
        assert "Traceback" not in self.output, repr(self)
        for text in texts:
            assert text in self.output, repr(self)
        return self

    def failure_of(self, host):
        """The first error that was printed of it."""
        pattern = rf"(?m)^error (?P<code>\S+) \((?:[^()]*, )?{host}(?:, [^()]*)?\)[^:]*: (?P<cause>.*)(?P<evidence>(?:\n  \| .*)*)"
        printed = re.search(pattern, self.output)
        assert printed, repr(self)
        return {**printed.groupdict(), "evidence": printed["evidence"].split("\n  | ")[1:]}

    @property
    def changed(self):
        return {host: int(count) for host, count in re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=(\d+)", self.output)}

    @property
    def tasks(self):
        return re.findall(r"(?m)^TASK \[(.*)\]", self.output)

    @property
    def steps(self):
        return re.findall(r"(?m)^  - (.*)", self.output)

    @property
    def table(self):
        """The last table's rows by host, each by column."""
        header, *rows = re.findall(r"(?m)^HOST +GPUS.*(?:\n.+)+", self.output)[-1].splitlines()
        cells = [re.split(r"  +", row) for row in rows]
        return {row[0]: dict(zip(header.split(), row, strict=True)) for row in cells if len(row) == len(header.split())}

    @property
    def results(self):
        return {host: row["RESULT"] for host, row in self.table.items()}


def _started(command, env):
    environment = {**os.environ, "ANSIBLE_INVENTORY": str(paths.INVENTORY), "ANSIBLE_NOCOLOR": "1"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # After those that the lab sets itself.
    own = [f"{name}={value}" for name, value in (env or {}).items()]
    return subprocess.Popen(
        control.inside(*own, *command), env=environment, text=True, start_new_session=True, **streams
    )


class Running:
    """A command on the controller, which a test can act beside, or kill."""

    def __init__(self, *command, env=None):
        self._process, self._output = _started(command, env), ""

    def lines(self):
        for line in self._process.stdout:
            self._output += line
            yield line

    def until_task(self, name):
        for line in self.lines():
            if line.startswith(("TASK [", "cluster: ")) and name in line:
                return self
        raise AssertionError(f"No task {name}: {self.result()!r}")

    def has_ended(self):
        return self._process.poll() is not None

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.stdout.close()
        self._process.wait()

    def result(self):
        timer = threading.Timer(3600, os.killpg, [self._process.pid, signal.SIGKILL])
        timer.start()
        try:
            with self._process:
                output = self._output + self._process.stdout.read()
        finally:
            timer.cancel()
        return Ran(self._process.returncode, output)


def ansible(*command, env=None):
    return Running(*command, env=env).result()


def start_playbook(name, *arguments, env=None, **variables):
    # A wait that is going to fail must not take its default 25 minutes.
    extra = paths.STATE / f"extra-vars-{next(_RUNS)}.json"
    extra.write_text(json.dumps({"gpu_operator_timeout": 120, **variables}, default=str))
    name = name if "/" in str(name) else f"gpuready.nvidia.{name}"
    return Running("ansible-playbook", name, *arguments, f"--extra-vars=@{extra}", env=env)


def playbook(name, *arguments, env=None, **variables):
    return start_playbook(name, *arguments, env=env, **variables).result()


def module(host, module_name, /, *arguments, **options):
    """Run one of the collection's modules. Returns its result, with `failed` always set."""
    ran = ansible(
        "ansible",
        host,
        "-m",
        f"gpuready.nvidia.{module_name}",
        "-a",
        json.dumps(options) if options else "",
        *arguments,
    )
    _, arrow, result = ran.output.partition(" => {")
    assert arrow, ran
    return {**json.JSONDecoder().raw_decode("{" + result)[0], "failed": ran.status != 0}


def cluster_module(module_name, /, **options):
    return module("localhost", module_name, kubeconfig=str(paths.KUBECONFIG), **options)


def codes(result):
    return [each["code"] for each in result["findings"]]


def sh(host, script, **options):
    return run(*control.on_host(host, script), **options)


def await_hosts(*hosts):
    def is_back(host):
        script = "[ ! -e /run/before-reboot ]; systemctl is-system-running --wait || true"
        return subprocess.run(control.on_host(host, script), capture_output=True, check=False).returncode == 0

    wait_until(lambda: all(map(is_back, hosts)), "the hosts to come back")


def reboot(*hosts):
    for host in hosts:
        sh(host, "touch /run/before-reboot; systemd-run --on-active=0.2 --timer-property=AccuracySec=1ms reboot")
    await_hosts(*hosts)


def put(host, path, content):
    sh(host, f"mkdir -p $(dirname {path}); cat > {path}", input=content)


def role_alone(name, hosts, *arguments, **variables):
    """Runs a role in a play of its own. `hosts` has each one's own variables."""
    play, inventory = paths.STATE / "role.yml", paths.STATE / "role-hosts.yml"
    play.write_text(yaml.safe_dump([{"hosts": "chosen", "gather_facts": False, "roles": [f"gpuready.nvidia.{name}"]}]))
    inventory.write_text(yaml.safe_dump({"chosen": {"hosts": hosts}}))
    return playbook(play, f"--inventory={paths.INVENTORY}", f"--inventory={inventory}", *arguments, **variables)


def host_state(host):
    return sh(host, _HOST_STATE)


def kubectl(*arguments, **options):
    return run(*control.inside("kubectl", f"--kubeconfig={paths.KUBECONFIG}", *arguments), **options)


def get(*arguments):
    return json.loads(kubectl("get", "--output=json", *arguments))


def pod_ids(*options):
    """The running containers, to show that none was restarted."""
    pods = get("pods", "--all-namespaces", *options)["items"]
    statuses = [each for pod in pods for each in pod["status"].get("containerStatuses", [])]
    return {each["containerID"] for each in statuses if "running" in each["state"]}


def apply(manifest):
    kubectl("apply", "--filename=-", input=yaml.safe_dump(manifest))


def helm(*arguments):
    return run(*control.inside("helm", f"--kubeconfig={paths.KUBECONFIG}", "--namespace=gpu-operator", *arguments))


def with_helm(major):
    """The environment in which a playbook finds that Helm first."""
    return {"PATH": f"{paths.BUILD / {3: 'helm3', 4: 'helm'}[major] / 'bin'}:{os.environ['PATH']}"}


def node_labels(name):
    return get("node", name)["metadata"]["labels"]


def driver_pods():
    pods = get("pods", "--all-namespaces", "--selector=app.kubernetes.io/component=nvidia-driver")["items"]
    return {pod["spec"].get("nodeName"): pod for pod in pods}


def spoil_driver(node, which):
    """Makes the node's next driver pod crash; with `any`, every one. Returns when it has."""

    def has_crashed():
        statuses = driver_pods().get(node, {}).get("status", {}).get("containerStatuses", [])
        return any(each["restartCount"] for each in statuses)

    sh(node, f"printf '{which}' > /etc/lab-spoilt-pod")
    metadata = driver_pods()[node]["metadata"]
    kubectl("delete", "pod", f"--namespace={metadata['namespace']}", metadata["name"])
    wait_until(has_crashed, "the driver's pod to crash")


def policy():
    (found,) = get("clusterpolicies")["items"]
    return found


def helm_revisions():
    return len(json.loads(helm("history", "gpu-operator", "--output=json")))


def packages(host):
    listing = "if [ -e /etc/rpm/macros ]; then rpm -qa --qf '%{NAME} %{VERSION}\\n' | grep -v gpg-pubkey || true; else dpkg-query -W; fi"
    return dict(line.split() for line in sh(host, listing).splitlines() if len(line.split()) == 2)
