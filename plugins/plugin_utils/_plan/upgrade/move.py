"""One host's move: what it has, what it is to have, and the work of the upgrade and of its rollback."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, TypedDict

from ....module_utils._core.codes import Code
from ....module_utils._core.findings import Failure, error
from ....module_utils._core.versions import upstream
from ....module_utils._health.faults import serious
from ....module_utils._health.readings import baseline
from ....module_utils._host.packages.request import Request
from ....module_utils._host.probe import processes
from ....module_utils._host.probe.journal import Before
from ....module_utils._host.probe.snapshot import Host
from ....module_utils._host.rules import health
from ....module_utils._host.rules.rollout import in_use
from ....module_utils._host.rules.runtime import CONSENT
from ....module_utils._nvidia.labels import DRIVER, TOOLKIT
from ....module_utils._rollout.nodes import NodeMove
from .. import repositories, toolkit
from ..driver import recipes, repair, startup
from ..driver.choice import choose, desired_driver
from ..driver.plan import operator_can_build
from ..model import Member, Owners
from .baseline import WITHOUT_MOVES
from .kernel import KernelMove


class Transition(TypedDict):
    """An upgrade or its rollback, which take the same steps."""

    on_host: dict[str, Any]  # the arguments of every step there
    on_node: NodeMove | None  # and of those in the cluster
    is_rollback: bool
    owners: dict[str, Any]  # at its end
    settings: dict[str, Any]  # overrides for the ordinary plan that follows the packages
    drops_handler: bool
    links_hook: bool
    loads: bool
    driver: str | None  # what the versions must start with at its end
    toolkit: str | None


class Move(TypedDict):
    steps: list[str]
    is_resumed: bool
    forward: Transition  # itself a rollback, where the inventory has given up an interrupted upgrade
    rollback: Transition


def state_of(host: Host) -> Before:
    driver = host["driver"]
    # Under a mismatch the packages are what a rollback could restore.
    version = driver["library_version"] or driver["version"]
    state: Before = {
        "driver": version,
        "flavor": driver["flavor"],
        "origin": driver["origin"],
        "toolkit": host["toolkit"]["version"],
    }
    if host["health"] and host["health"]["gpus"]:
        return {**state, "faults": serious(health.faults(host)), "health": baseline(host["health"])}
    return state


class Mover:
    def __init__(self, member: Member, host: Host, old: Owners, new: Owners, rollout: str) -> None:
        self._member, self._name, self._settings, self._host = member, member.name, member.settings, host
        self._old, self._new, self._rollout = old, new, rollout
        self._current = state_of(host)
        self._before = host["upgrade"]["before"] if host["upgrade"] else self._current
        self._touched = host["upgrade"]["parts"] if host["upgrade"] else []
        self._desired = desired_driver(self._name, host, self._settings)
        self._kernel, self._uses_dkms = KernelMove(member, host), bool(host["driver"]["dkms"])
        self._steps: list[str] = []

    def _refusal(self, code: Code, cause: str, remedy: str, *evidence: str) -> Failure:
        return Failure(error(code, self._name, cause=cause, remedy=remedy, evidence=evidence[:10]))

    def _suits_driver(self, state: Before) -> bool:
        is_unpackaged = state["origin"] == "runfile" and self._desired.source
        return self._desired.are_met_by(state["driver"], state["flavor"]) and not is_unpackaged

    def _toolkit_version(self) -> str:
        return toolkit.wanted_version(
            self._host, self._settings["nvidia_container_toolkit_version"] or self._before["toolkit"]
        )

    def _wants_other_driver(self) -> bool:
        if self._new.operator_has_driver or self._old.operator_has_driver:
            return self._new.operator_has_driver != self._old.operator_has_driver
        return not self._suits_driver(self._before)

    def _wants_other_toolkit(self) -> bool:
        if self._new.toolkit == "operator":
            return False
        is_asked = self._settings["nvidia_container_toolkit_version"] or self._old.toolkit == "operator"
        return bool(is_asked) and self._before["toolkit"] != self._toolkit_version()

    def _is_reverted(self) -> bool:
        """Interrupted on the way to versions that the inventory no longer asks for, with the old packages at hand."""
        cut_off, is_touched = self._host["upgrade"], self._touched or self._kernel.was_interrupted
        wants_more = self._wants_other_driver() or self._wants_other_toolkit() or self._kernel.is_wanted
        return bool(cut_off and is_touched and cut_off["has_way_back"] and not wants_more and self._old == self._new)

    def _changes_kernel(self) -> bool:
        return self._kernel.is_wanted or (self._kernel.was_interrupted and not self._is_reverted())

    def _check_kernel(self) -> None:
        self._kernel.check_source()
        if self._changes_kernel() and self._new.operator_has_driver != self._old.operator_has_driver:
            cause, remedy = (
                "The kernel and the driver's owner can't change in one run.",
                "Unset gpu_upgrade_kernel for this one.",
            )
            raise self._refusal(Code.KERNEL_UPDATE_UNSUPPORTED, cause, remedy)
        stays_unpackaged = self._before["origin"] == "runfile" and not self._wants_other_driver()
        if self._changes_kernel() and stays_unpackaged and not self._uses_dkms:
            cause = "The driver came from a .run installer without DKMS, so a new kernel would get no module."
            raise self._refusal(Code.KERNEL_UPDATE_UNSUPPORTED, cause, "Move it to packages with nvidia_driver_source.")
        if self._changes_kernel() or self._kernel.was_interrupted:
            self._kernel.check(is_reverted=self._is_reverted())

    def _needs_module_package(self) -> bool:
        return self._changes_kernel() and self._kernel.needs_module_package

    def _kernel_work(self) -> dict[str, Any] | None:
        if not (self._changes_kernel() or self._kernel.was_interrupted):
            return None
        self._steps += self._kernel.steps(is_reverted=self._is_reverted())
        return self._kernel.work(
            uses_dkms=self._uses_dkms, driver=self._before["driver"], has_new_driver=self._changes_driver()
        )

    def _changes_driver(self) -> bool:
        """Short of a whole rollback, a part that was interrupted is installed anew, even at its old version."""
        is_half_done = "driver" in self._touched and not self._new.operator_has_driver and not self._is_reverted()
        return self._wants_other_driver() or is_half_done or self._needs_module_package()

    def _changes_toolkit(self) -> bool:
        is_half_done = "toolkit" in self._touched and self._new.toolkit == "host" and not self._is_reverted()
        return self._wants_other_toolkit() or is_half_done

    def _check_replaceable(self) -> None:
        origin, version = self._before["origin"], self._before["driver"]
        if origin in ("image", "unknown"):
            cause = f"Driver {version} came from {'the system image' if origin == 'image' else 'no package or installer that is known'}."
            raise self._refusal(Code.DRIVER_NOT_REPLACEABLE, cause, "Change it in the way that it was installed.")
        is_ours = "driver" in self._host["installed_by_us"] and "driver" not in self._host["inherited"]
        if origin != "operator" and not (
            is_ours or self._host["upgrade"] or self._settings["gpuready_allow_driver_replace"]
        ):
            cause = f"Driver {version} ({origin}) was there before the collection."
            raise self._refusal(Code.DRIVER_NOT_OURS, cause, "Set gpuready_allow_driver_replace.")
        if origin == "runfile" and not (self._host["upgrade"] or self._settings["gpuready_allow_no_rollback"]):
            cause = "A .run installer keeps no copy of its driver, so a failure couldn't be undone."
            raise self._refusal(Code.NO_WAY_BACK, cause, "Accept that with gpuready_allow_no_rollback.")

    def _old_versions(self) -> list[str]:
        """With that of an interrupted upgrade, which may have been to another version than this one's."""
        driver = self._host["driver"]
        versions = {self._before["driver"], driver["library_version"], *(build["version"] for build in driver["dkms"])}
        return [] if self._old.operator_has_driver and not self._host["upgrade"] else sorted(filter(None, versions))

    def _choice_of_packages(self) -> Request:
        """What isn't named stays as it is: the flavor where the new branch has it, and the branch."""
        was_hosts = not self._old.operator_has_driver
        settings = self._settings.copy()
        if was_hosts and not self._desired.branch:
            settings["nvidia_driver_branch"] = (self._before["driver"] or "")[:3]
        # A new kernel's signed module decides the version.
        is_free = self._desired.version or self._needs_module_package()
        if was_hosts and self._suits_driver(self._before) and not is_free:
            settings["nvidia_driver_package_version"] = self._before["driver"]
        keeps_flavor = was_hosts and not self._desired.flavor
        flavor = (self._before["flavor"] or "auto") if keeps_flavor else settings["nvidia_driver_flavor"]
        try:
            choice = choose(self._name, self._host, {**settings, "nvidia_driver_flavor": flavor})
        except Failure:
            choice = choose(self._name, self._host, settings)
        source = "NVIDIA" if choice.source == "nvidia" else self._host["machine"]["os"]
        self._uses_dkms = not choice.is_precompiled
        if self._changes_kernel() and choice.is_precompiled and choice.system.family != "sles":
            request = self._kernel.signed_driver(choice, settings)
            step = f"install the new kernel's signed module, and the version that it needs of driver {choice.version}"
        else:
            request = recipes.request(self._host, choice, settings)
            step = f"replace driver {self._before['driver']} ({self._before['origin']}) with {choice.version}"
        self._steps.append(f"{step} from {source} ({choice.flavor} modules)")
        return {**request, "replaces": self._old_versions()}

    def _driver_request(self) -> Request:
        self._check_replaceable()
        if not self._new.operator_has_driver:
            return self._choice_of_packages()
        if not operator_can_build(self._host):
            cause = (
                "The operator has no driver for this host: there is no image for its OS, Secure Boot is on,"
                " or its desktop is on the GPU."
            )
            raise self._refusal(Code.OWNER_CONFLICT, cause, "Leave gpuready_driver_owner at auto.")
        self._steps.append(
            f"remove driver {self._before['driver']} ({self._before['origin']}), and take the operator's"
        )
        return repositories.request("driver", replaces=self._old_versions())

    def _toolkit_request(self) -> Request:
        version, old = self._toolkit_version(), self._before["toolkit"]
        self._steps.append(f"install Container Toolkit {version}{f' in place of {old}' if old else ''}")
        return {**toolkit.request(self._host, self._settings, version), "replaces": [upstream(old)] if old else []}

    def _check_idle(self, on_node: dict[str, Any] | None, *, unloads: bool) -> None:
        """A node's containers are evicted. Nothing does that for other processes."""
        if self._settings["gpuready_allow_disruption"]:
            return
        if users := processes.at_risk(self._host["gpu_users"], containers=not on_node, others=unloads):
            raise in_use(self._name, users)
        driver, is_managed = self._host["driver"], on_node and on_node["has_mig_layout"]
        if unloads and driver["has_mig"] and driver["smi"]["status"] != 0 and not (is_managed or self._host["upgrade"]):
            cause = "Its MIG instances can't be read until a reload has erased them, so they couldn't be put back."
            raise self._refusal(Code.DRIVER_IN_USE, cause, "Accept their loss with gpuready_allow_disruption.")

    def _versions(self, end: Owners, *, is_rollback: bool) -> tuple[str | None, str | None]:
        if is_rollback:
            driver, toolkits = self._before["driver"], self._before["toolkit"]
        else:
            driver = upstream(self._desired.version or str(self._desired.branch or ""))
            toolkits = self._toolkit_version() if self._changes_toolkit() else None
        return None if end.operator_has_driver else driver, None if end.toolkit == "operator" else toolkits

    def _transition(self, on_host: dict[str, Any], on_node: dict[str, Any] | None, *, is_rollback: bool) -> Transition:
        start, end = (self._new, self._old) if is_rollback else (self._old, self._new)
        labels = {}
        if not is_rollback and start.operator_has_driver != end.operator_has_driver:
            labels[DRIVER] = str(end.operator_has_driver).lower()
        if not is_rollback and start.toolkit != end.toolkit:
            labels[TOOLKIT] = str(end.toolkit == "operator").lower()
        takes_toolkit = (start.toolkit, end.toolkit) == ("operator", "host")
        driver, toolkits = self._versions(end, is_rollback=is_rollback)
        of_the_node: NodeMove | None = (
            None
            if not on_node
            else {
                "node": on_node["node"],
                "namespace": on_node["namespace"],
                "is_served": on_node["is_served"],
                "has_slices": on_node["has_slices"],
                "timeout": on_node["timeout"],
                "ready_timeout": on_node["ready_timeout"],
                "labels": labels,
                "may_disrupt": on_host["may_disrupt"],
                "old_owners": {"toolkit": self._old.toolkit, "operator_has_driver": self._old.operator_has_driver},
                "stops_driver": start.operator_has_driver != end.operator_has_driver,
                "reboots": bool(on_host["kernel"]),
                "is_host_untouched": not is_rollback and not self._host["upgrade"],
            }
        )
        return {
            "on_host": {**on_host, "is_rollback": is_rollback},
            "on_node": of_the_node,
            "is_rollback": is_rollback,
            "owners": asdict(end),
            # The operator's toolkit may have left its handler, or its folder.
            "settings": {**WITHOUT_MOVES, **({CONSENT: True} if takes_toolkit else {})},
            "drops_handler": (start.toolkit, end.toolkit) == ("host", "operator"),
            "links_hook": takes_toolkit,
            "loads": on_host["unloads"] and not end.operator_has_driver,
            "driver": driver,
            "toolkit": toolkits,
        }

    def plan(self, on_node: dict[str, Any] | None, *, is_resumed: bool) -> Move | None:
        self._check_kernel()
        requests = [self._driver_request()] if self._changes_driver() else []
        requests += [self._toolkit_request()] if self._changes_toolkit() else []
        is_reverted = self._is_reverted()
        reloads = repair.needs_only_a_reload(self._host) and not self._changes_driver() and not is_reverted
        self._steps += ["go back to the packages from before the interrupted upgrade"] if is_reverted else []
        self._steps += [f"reload the driver, as version {self._current['driver']}"] if reloads else []
        self._steps += (
            [f"give the toolkit to the {self._new.toolkit}"] if self._old.toolkit != self._new.toolkit else []
        )
        kernel = self._kernel_work()
        if not self._steps and not is_resumed:
            return None
        was_unloaded = bool(self._host["upgrade"] and self._host["upgrade"]["was_unloaded"])
        unloads = self._changes_driver() or reloads or was_unloaded or bool(kernel)
        self._check_idle(on_node, unloads=unloads)
        wanted = requests or ([repositories.request("driver")] if is_reverted else [])
        on_host = {
            "rollout": self._rollout,
            "before": self._before,
            "packages": [repositories.arguments(self._host, version, self._settings) for version in wanted],
            "kernel": kernel,
            "proxy": repositories.proxy(self._settings),
            "rehearses": not is_reverted,
            "unloads": unloads,
            "removes_runfile": self._before["origin"] == "runfile" and self._changes_driver(),
            "allows_no_rollback": self._settings["gpuready_allow_no_rollback"],
            "may_disrupt": self._settings["gpuready_allow_disruption"],
            "may_reboot": not startup.why_no_reboot(self._member),
            "reboot_timeout": self._settings["nvidia_driver_reboot_timeout"],
        }
        return {
            "steps": [*(["finish the interrupted upgrade"] if is_resumed else []), *self._steps],
            "is_resumed": is_resumed,
            "forward": self._transition(on_host, on_node, is_rollback=is_reverted),
            "rollback": self._transition(on_host, on_node, is_rollback=True),
        }
