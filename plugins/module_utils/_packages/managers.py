"""apt, dnf and zypper behind one interface.

Ansible's modules can't do what an install on a production node needs: choose a version from what the
repositories have, try it first, and undo it. Its dnf module also fails on RHEL 8, and it has none for zypper.
"""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator

from .._diagnosis.finding import Failure, error
from .._host import packages, rpm
from .._host.system import Output, System, run
from .._versions import upstream
from .request import Repository, Request

_LOCKED = re.compile(
    r"Could not get lock|Unable to (acquire|lock)|lock(ed)? (by|is held)|was locked|management is locked|exit_on_lock"
)
_UNREACHABLE = re.compile(r"(?m)^.*(?:Failed to (?:fetch|download)|Cannot download|Skipping repository).*")
_LONGEST_SECONDS = 3 * 3600  # modules for several kernels, on a small machine


class Manager(ABC):
    program: str

    def __init__(self, request: Request, lock_timeout: int) -> None:
        self.request, self._lock_timeout = request, lock_timeout
        self.unreachable: list[str] = []  # all that it has said of repositories that didn't answer

    def run(self, *command: str) -> Output:
        """Run a command, waiting while another program has the package lock."""
        deadline = time.monotonic() + self._lock_timeout
        while (output := run(*command, timeout=_LONGEST_SECONDS)).status != 0 and _LOCKED.search(output.text):
            if time.monotonic() > deadline:
                cause = f"Another program held {self.program}'s lock for {self._lock_timeout} seconds."
                remedy = "Let it finish, or raise gpuready_package_lock_timeout."
                raise Failure(
                    error("package-lock-busy", self.program, cause=cause, remedy=remedy, evidence=[output.text[-500:]])
                )
            time.sleep(1)
        self.unreachable += _UNREACHABLE.findall(output.text)
        return output

    def installed(self) -> dict[str, str]:
        return rpm.installed(System())

    def trust(self, key_file: str) -> Output:
        return self.run("rpm", "--import", key_file)

    def prepare(self) -> Output:
        """Make ready for `versions`."""
        return Output(0, "")

    def unprepare(self) -> None:
        """Undo `prepare`, after a failure."""
        return

    def resume(self) -> None:
        """Finish what an interrupted install left."""
        return

    def remove(self, names: list[str]) -> Output:
        return self.run("rpm", "--erase", *names)

    @abstractmethod
    def refresh(self, repository: Repository) -> Output: ...

    @abstractmethod
    def versions(self, names: list[str]) -> list[tuple[str, str]]:
        """Each name and version that can be installed."""

    @abstractmethod
    def install(self, pinned: dict[str, str], others: list[str], *, pretend: bool = False) -> Output: ...

    @abstractmethod
    def hold(self, names: list[str]) -> Output: ...


class Apt(Manager):
    program = "apt"

    def __init__(self, request: Request, lock_timeout: int) -> None:
        super().__init__(request, lock_timeout)
        # Ubuntu's needrestart would otherwise restart containerd and the kubelet after an install.
        os.environ.update(DEBIAN_FRONTEND="noninteractive", NEEDRESTART_SUSPEND="1")

    def installed(self) -> dict[str, str]:
        return {each["package"]: each["version"] for each in packages.dpkg_entries(System())}

    def trust(self, key_file: str) -> Output:
        return Output(0, "")  # its source names it

    def refresh(self, repository: Repository) -> Output:
        # An entry that is right in itself can still contradict another, and then apt reads none.
        together = self.run("apt-get", "indextargets")
        alone = [
            "-o",
            f"Dir::Etc::SourceList={repository['file']}",
            "-o",
            "Dir::Etc::SourceParts=-",
            "-o",
            "APT::Get::List-Cleanup=0",
        ]
        return together if together.status != 0 else self.run("apt-get", "update", "--error-on=any", *alone)

    def prepare(self) -> Output:
        if self.request["part"] != "toolkit":
            self.run("apt-get", "update")
        return Output(0, "")

    def resume(self) -> None:
        self.run("dpkg", "--configure", "--pending")

    def versions(self, names: list[str]) -> list[tuple[str, str]]:
        return re.findall(r"(?m)^ *(\S+) \| +(\S+) \| .* Packages$", self.run("apt-cache", "madison", *names).stdout)

    @contextlib.contextmanager
    def _preferring(self, pinned: dict[str, str]) -> Iterator[str]:
        """apt takes the newest of each dependency, and fails where that doesn't fit, unless a pin says otherwise."""
        wanted = [*dict.fromkeys([*pinned.values(), *(f"{upstream(each)}-*" for each in pinned.values())])]
        pins = "".join(f"Package: /nv|cuda/\nPin: version {each}\nPin-Priority: 1001\n\n" for each in wanted)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.write(f"{pins}{System().read('/etc/apt/preferences')}\n")
            file.flush()
            yield f"Dir::Etc::Preferences={file.name}"

    def install(self, pinned: dict[str, str], others: list[str], *, pretend: bool = False) -> Output:
        flags = [
            "--simulate" if pretend else "--quiet",
            "--yes",
            "--no-install-recommends",
            "--no-remove",
            "--allow-downgrades",
        ]
        # Naming an installed package upgrades it, and the headers' metapackage would bring a new kernel with it.
        missing = sorted(set(others) - self.installed().keys())
        specs = [*(f"{name}={version}" for name, version in pinned.items()), *missing]
        with self._preferring(pinned) as preferences:
            return self.run(
                "apt-get", "install", *flags, "-o", preferences, "-o", "Dpkg::Options::=--force-confold", *specs
            )

    def remove(self, names: list[str]) -> Output:
        removed = self.run("dpkg", "--purge", "--force-remove-reinstreq", *names)
        self.resume()
        return removed

    def hold(self, names: list[str]) -> Output:
        return self.run("apt-mark", "hold", *names)


class Dnf(Manager):
    program = "dnf"

    def _dnf(self, *arguments: str) -> Output:
        names = [*self.request["enable"], *(each["name"] for each in self.request["repositories"])]
        enabled = [f"--enablerepo={name}" for name in names]
        return self.run("dnf", "--setopt=exit_on_lock=True", "--setopt=install_weak_deps=False", *enabled, *arguments)

    def refresh(self, repository: Repository) -> Output:
        name = repository["name"]
        return self.run(
            "dnf",
            "--assumeyes",
            "makecache",
            "--refresh",
            f"--repo={name}",
            f"--setopt={name}.skip_if_unavailable=False",
        )

    def prepare(self) -> Output:
        if not self.request["stream"]:
            return Output(0, "")
        self.unprepare()
        return self._dnf("--assumeyes", "module", "enable", f"nvidia-driver:{self.request['stream']}")

    def unprepare(self) -> None:
        if self.request["stream"]:
            self._dnf("--assumeyes", "module", "reset", "nvidia-driver")

    def versions(self, names: list[str]) -> list[tuple[str, str]]:
        listed = self._dnf(
            "--assumeyes", "--quiet", "repoquery", "--queryformat=%{name} %{epoch}:%{version}-%{release}", *names
        )
        return re.findall(r"(?m)^(\S+) ([0-9]+:\S+)$", listed.stdout)

    def install(self, pinned: dict[str, str], others: list[str], *, pretend: bool = False) -> Output:
        specs = [*(f"{name}-{version}" for name, version in pinned.items()), *others]
        output = self._dnf("--assumeno" if pretend else "--assumeyes", "--setopt=strict=True", "install", *specs)
        # It answers "no" with the same status as a failure.
        return Output(0, output.stdout) if pretend and "Operation aborted" in output.text else output

    def hold(self, names: list[str]) -> Output:
        return self._dnf("--assumeyes", "versionlock", "add", *names)


class Zypper(Manager):
    program = "zypper"

    def _zypper(self, *arguments: str) -> Output:
        output = self.run("zypper", "--non-interactive", *arguments)
        # These say that a reboot or a restart is advised, or that some other repository was skipped.
        return Output(0, output.stdout) if output.status in (102, 103, 106) else output

    def refresh(self, repository: Repository) -> Output:
        return self._zypper("refresh", repository["name"])

    def versions(self, names: list[str]) -> list[tuple[str, str]]:
        listed = self._zypper("--xmlout", "search", "--details", "--match-exact", "--type=package", *names)
        return re.findall(r'<solvable [^>]*\bname="([^"]+)"[^>]*\bedition="([^"]+)"', listed.stdout)

    def install(self, pinned: dict[str, str], others: list[str], *, pretend: bool = False) -> Output:
        flags = [
            "--no-recommends",
            "--auto-agree-with-licenses",
            "--oldpackage",
            "--no-force-resolution",
            *(["--dry-run"] if pretend else []),
        ]
        return self._zypper("install", *flags, *(f"{name}={version}" for name, version in pinned.items()), *others)

    def hold(self, names: list[str]) -> Output:
        return self._zypper("addlock", *names)


MANAGERS: dict[str, type[Manager]] = {"apt": Apt, "dnf": Dnf, "zypper": Zypper}
