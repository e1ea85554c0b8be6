"""dnf."""

from __future__ import annotations

import glob
import os
import re

from .._host.system import Output
from .manager import Mode
from .request import Repository
from .rpm import Rpm

STREAM_FILE = "/etc/dnf/modules.d/nvidia-driver.module"
_HISTORY = "/var/lib/dnf/history.sqlite"

# With these it sees every version, whichever is held and whichever stream is enabled.
_UNBOUND = ("--disableplugin=versionlock", "--setopt=*.module_hotfixes=True")


class Dnf(Rpm):
    program = "dnf"

    def run(self, *command: str) -> Output:
        """A disk that filled while dnf made its first history leaves one that fails every command from then on."""
        output = super().run(*command)
        if output.status == 0 or not re.search(rf'"{_HISTORY}".*no such table: config', output.text):
            return output
        for path in glob.glob(f"{_HISTORY}*"):
            os.replace(path, path.replace("history", "unfinished-history"))
        return super().run(*command)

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
        self._dnf("--assumeyes", "module", "reset", "nvidia-driver")
        return self._dnf("--assumeyes", "module", "enable", f"nvidia-driver:{self.request['stream']}")

    def files_of_prepare(self) -> list[str]:
        return [STREAM_FILE] if self.request["stream"] else []

    def versions(self, names: list[str]) -> list[tuple[str, str]]:
        query = ("repoquery", "--queryformat=%{name} %{epoch}:%{version}-%{release}", *names)
        listed = self._dnf("--assumeyes", "--quiet", *(_UNBOUND if self.sees_past_holds else ()), *query)
        return re.findall(r"(?m)^(\S+) ([0-9]+:\S+)$", listed.stdout)

    def _install(self, pinned: dict[str, str], others: list[str], *flags: str) -> Output:
        specs = [*(f"{name}-{version}" for name, version in pinned.items()), *others]
        output = self._dnf(*flags, "--setopt=strict=True", "install", *specs)
        # It answers "no" with the same status as a failure.
        return Output(0, output.stdout) if "--assumeno" in flags and "Operation aborted" in output.text else output

    def install(self, pinned: dict[str, str], others: list[str], *, pretend: bool = False) -> Output:
        return self._install(pinned, others, "--assumeno" if pretend else "--assumeyes")

    def hold(self, names: list[str]) -> Output:
        return self._dnf("--assumeyes", "versionlock", "add", *names)

    def unhold(self, names: list[str]) -> Output:
        return self._dnf("--assumeyes", "versionlock", "delete", *names)

    def replace(self, pinned: dict[str, str], others: list[str], leaving: list[str], mode: Mode) -> Output:
        if mode == "install":
            torn = self.tear_out(leaving) if leaving else Output(0, "")
            return self._install(pinned, others, "--assumeyes", "--allowerasing") if torn.status == 0 else torn
        flags = ["--assumeno"] if mode == "simulate" else ["--assumeyes", "--downloadonly"]
        return self._install(pinned, others, *flags, "--allowerasing", *_UNBOUND)

    def additions(self, simulation: str) -> set[str]:
        sections = re.findall(r"(?m)^Installing.*:\n((?: .*\n)+)", simulation)
        return set(re.findall(r"(?m)^ (\S+)", "".join(sections)))

    def removals(self, simulation: str) -> set[str]:
        sections = re.findall(r"(?m)^Removing.*:\n((?: .*\n)+)", simulation)
        return set(re.findall(r"(?m)^ (\S+)", "".join(sections)))

    def fetch(self, packages: dict[str, str], folder: str) -> None:
        for name in packages:
            self._dnf("--assumeyes", *_UNBOUND, "reinstall", "--downloadonly", f"--destdir={folder}", name)
