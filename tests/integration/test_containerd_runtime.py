"""containerd_runtime, judged by a real containerd."""

import pytest

from lab import paths
from lab.client import ansible, codes, module, put, sh

SCENARIO = "no-cluster"
CONFIG = "/etc/containerd/config.toml"
ORIGINAL = (paths.SOURCE / "files/containerd.toml").read_text()
CRI = 'plugins."io.containerd.grpc.v1.cri"'


def configure(*arguments, **options):
    return module(
        "gpu-1", "containerd_runtime", "--become", *arguments, **{"runtime_path": "/usr/sbin/runc", **options}
    )


def daemon():
    return module("gpu-1", "host_info", "--become")["runtime"]


@pytest.fixture(autouse=True)
def _original_config():
    sh("gpu-1", "rm -rf /etc/containerd")
    put("gpu-1", CONFIG, ORIGINAL)
    sh("gpu-1", "systemctl reset-failed containerd; systemctl restart containerd")


def test_the_daemon_gets_the_handler_once_and_absent_takes_it_away():
    sh("gpu-1", f"chown ops:ops {CONFIG}; chmod 640 {CONFIG}")

    first = configure(set_as_default=True)
    running = daemon()
    second = configure(set_as_default=True)

    assert (first["restarted"], second["changed"]) == (True, False)
    assert running["loaded"] == {
        "handlers": {"runc": "", "nvidia": "/usr/sbin/runc"},
        "default": "nvidia",
        "cdi": False,
    }
    assert daemon()["invocation"] == running["invocation"]
    assert sh("gpu-1", f"stat -c '%U %a' {CONFIG}").split() == ["ops", "640"]
    assert sh("gpu-1", f"cat {first['backups'][0]}") == ORIGINAL

    assert configure(state="absent")["restarted"]
    assert daemon()["loaded"] == {"handlers": {"runc": ""}, "default": "runc", "cdi": False}
    assert sh("gpu-1", f"cat {CONFIG}") == ORIGINAL


def test_a_file_that_the_daemon_hasnt_read_yet_is_finished_by_a_restart():
    assert not configure(service="")["restarted"]
    assert "nvidia" not in daemon()["loaded"]["handlers"]

    assert configure()["restarted"]
    assert "nvidia" in daemon()["loaded"]["handlers"]


def test_an_interrupted_edit_that_containerd_doesnt_start_on_is_taken_back():
    configure(service="")
    refuses = f"[Service]\nExecStartPre=/bin/sh -c '! grep nvidia {CONFIG}'\n"
    put("gpu-1", "/run/systemd/system/containerd.service.d/refuse.conf", refuses)
    sh("gpu-1", "systemctl daemon-reload")

    result = configure()

    sh("gpu-1", "rm -r /run/systemd/system/containerd.service.d; systemctl daemon-reload")
    assert "The old state is back, and containerd runs on it" in result["msg"]
    assert sh("gpu-1", f"cat {CONFIG}") == ORIGINAL


# test_containerd_configs.py has the shapes of files. These are the ones that a running daemon must judge.
SHAPES = {
    "no file": {},
    "Docker's stock file": {CONFIG: 'disabled_plugins = ["cri"]\n'},
    "in an import": {
        CONFIG: 'version = 2\nimports = ["/etc/containerd/d/*.toml"]\n',
        "/etc/containerd/d/cri.toml": ORIGINAL,
    },
    "like a template": {CONFIG: f"# {{{{ 1 / 0 }}}}\n{ORIGINAL}"},
}


@pytest.mark.parametrize("files", SHAPES.values(), ids=SHAPES)
def test_only_what_was_asked_for_changes(files):
    def image():
        return sh(
            "gpu-1", "containerd config dump | grep sandbox_image || containerd config default | grep sandbox_image"
        )

    sh("gpu-1", f"rm {CONFIG}")
    for path, content in files.items():
        put("gpu-1", path, content)
    sh("gpu-1", "systemctl restart containerd")
    before = image()

    result = configure(enable_cdi=True)

    assert not result["failed"], result
    assert daemon()["loaded"] == {"handlers": {"runc": "", "nvidia": "/usr/sbin/runc"}, "default": "runc", "cdi": True}
    assert image() == before


@pytest.mark.parametrize(
    ("content", "options", "code"),
    [
        ("version = 2\n[plugins\n", {}, "containerd-config-invalid"),
        ("#" * 2**20 + "\n", {}, "containerd-config-invalid"),
        (ORIGINAL, {"runtime_path": "/nowhere"}, "stale-runtime-binary"),
        (ORIGINAL, {"executable": "/nowhere"}, "containerd-not-found"),
        (ORIGINAL, {"service": "nothing"}, "service-not-found"),
    ],
    ids=["syntax", "too large", "no runtime", "no containerd", "no service"],
)
def test_bad_input_is_refused_and_the_file_is_untouched(content, options, code):
    put("gpu-1", CONFIG, content)

    assert codes(configure(**options)) == [code]
    assert sh("gpu-1", f"cat {CONFIG}") == content


def test_a_registry_password_reaches_no_diff_and_no_log():
    put(
        "gpu-1",
        CONFIG,
        f'{ORIGINAL}[{CRI}.registry.configs."r.invalid".auth]\n  password = "hunter2"\n[{CRI}.registry.headers]\nx-key = [\n"hunter2b"]\n',
    )
    task = ["-m", "gpuready.nvidia.containerd_runtime", "-a", "runtime_path=/usr/sbin/runc"]

    ran = ansible("ansible", "gpu-1", "--become", "--diff", "-vvvv", *task).succeeded()

    assert '"***"]' in ran.output
    assert "hunter2" not in ran.output + sh("gpu-1", "journalctl | grep -v ' containerd\\['")
