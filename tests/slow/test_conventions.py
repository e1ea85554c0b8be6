"""What users of Ansible expect of any collection."""

import json

import yaml

from lab import paths
from lab.client import get, host_state, packages, playbook, put, sh
from lab.story import Story

SCENARIO = "preinstalled"
PASSWORD = "hunter2-of-sudo"
SITE = {"import_playbook": "gpuready.nvidia.site"}
story = Story()


def of_a_user(*plays):
    (path := paths.STATE / "theirs.yml").write_text(yaml.safe_dump(list(plays)))
    return path


def play(*tasks, hosts="all"):
    return {"hosts": hosts, "gather_facts": False, "tasks": list(tasks)}


def test_a_tag_of_something_else_runs_none_of_it():
    ran = playbook(of_a_user({**SITE, "tags": ["gpus"]}), "--tags=dns", "-vvv").succeeded()

    assert ("Using module file" in ran.output, "RESULT" in ran.output) == (False, False)


@story.step
def a_roles_tag_does_that_part_alone_with_a_password_for_sudo():
    sudoers = sh("gpu-1", f"echo ops:{PASSWORD} | chpasswd; grep -rl NOPASSWD /etc/sudoers.d").strip()
    config = sh("gpu-1", "cat /etc/containerd/config.toml")
    # The tests' own commands still need none.
    put("gpu-1", sudoers, "ops ALL=(ALL) ALL\nops ALL=(ALL) NOPASSWD: /usr/bin/sh -ec *\n")

    playbook("site").failed_with("Missing sudo password")
    ran = playbook("site", "-vvv", "--tags=nvidia_container_toolkit", ansible_become_password=PASSWORD).succeeded()
    put("gpu-1", sudoers, "ops ALL=(ALL) NOPASSWD: ALL\n")

    assert ran.results == {"cpu-1": "no GPU", "gpu-1": "tagged parts done"}
    assert "nvidia-container-toolkit" in packages("gpu-1")
    assert (sh("gpu-1", "cat /etc/containerd/config.toml"), get("crds,runtimeclasses")["items"]) == (config, [])
    assert PASSWORD not in ran.output


@story.step
def a_part_is_refused_without_the_one_before_it():
    before = host_state("gpu-1")

    playbook("site", "--skip-tags=nvidia_runtime").failed_with("host-not-prepared")

    assert host_state("gpu-1") == before


@story.step
def roles_included_in_a_users_play_follow_its_tags():
    roles = [
        {"name": f"gpuready.nvidia.{name}", "apply": {"tags": "gpus"}} for name in ("nvidia_runtime", "gpu_operator")
    ]

    playbook(of_a_user(play(*({"include_role": each, "tags": "gpus"} for each in roles))), "--tags=gpus").succeeded()

    assert get("node", "gpu-1")["status"]["allocatable"]["nvidia.com/gpu"] == "2"


@story.step
def a_second_import_doesnt_repeat_the_first_ones_changes():
    sh("gpu-1", "rm /var/run/cdi/nvidia.yaml")

    ran = playbook(of_a_user(SITE, SITE), "--tags=nvidia_container_toolkit").succeeded()

    assert (ran.changed["gpu-1"] > 0, ran.tasks.count("Verify the host")) == (True, 1)


@story.step
def a_later_play_has_the_report_and_the_hosts_that_succeeded():
    gone, kept = paths.STATE / "gone.ini", paths.STATE / "report.json"
    gone.write_text("gone-1 ansible_host=10.213.0.11 ansible_port=1\n")
    seen = "{{ {'play': ansible_play_hosts, 'report': gpuready_report} | to_json }}"
    keep = {"copy": {"content": seen, "dest": str(kept)}, "delegate_to": "localhost", "run_once": True}

    ran = playbook(of_a_user(SITE, play(keep)), f"--inventory={gone}", f"--inventory={paths.INVENTORY}")

    ran.failed_with("Not ready: gone-1 (host-unreachable)")
    later = json.loads(kept.read_text())
    assert (sorted(later["play"]), later["report"]["succeeded"]) == (["cpu-1", "gpu-1"], False)
    assert later["report"]["hosts"]["gpu-1"] == {
        "result": "proven",  # again, as its CDI spec is newer than its proof
        "succeeded": True,
        "node": "gpu-1",
        "resources": {"nvidia.com/gpu": 2},
        "cuda": {"gpus": 2, "total_gpus": 2},
    }
    assert [each["code"] for each in later["report"]["findings"]] == ["host-unreachable"]


def test_one_host_is_taken_part_by_part_to_a_proven_node(subtests):
    story.run(subtests)
