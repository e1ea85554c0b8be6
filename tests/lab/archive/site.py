"""The web server that stands in for every site: each under its own name, as gpuready_mirror expects."""

import functools
import hashlib
import http.server
import shutil
import subprocess
import threading
import urllib.parse

from lab import images, paths
from lab.archive import catalog, formats, kernels, toolkit
from lab.archive.contents import Package
from lab.scenario import CONTROLLER_ADDRESS
from lab.shell import run, write

PORT = 8080
URL = f"http://{CONTROLLER_ADDRESS}:{PORT}"
_STRANGERS_KEY = "stranger.invalid/gpgkey"  # it has signed no repository
STRANGERS_KEY_URL = f"{URL}/{_STRANGERS_KEY}"

_SOURCES = [
    *(paths.SOURCE / "archive").glob("*.py"),
    *paths.STANDINS.glob("[dt]*/*"),
    *paths.STANDINS.glob("nvml/*"),
    *toolkit.SOURCES,
    paths.SOURCE / "systems.py",
]
FOLDER = (
    images.FOLDER / f"site-{hashlib.sha256(b''.join(path.read_bytes() for path in sorted(_SOURCES))).hexdigest()[:12]}"
)


def new_key(name):
    """Returns the start of a gpg command that signs with it."""
    (paths.SCRATCH / name).mkdir(mode=0o700)
    gpg = ["gpg", "--homedir", paths.SCRATCH / name, "--batch", "--passphrase", ""]
    run(*gpg, "--quick-generate-key", "lab", "rsa3072", "sign", "never")
    return gpg


def exported(gpg):
    return subprocess.check_output([*gpg, "--export"])


def _tools():
    """The start of a command that runs in a throwaway copy of the hosts' image, and sees the lab's scratch space."""
    root = paths.SCRATCH.parent / "tools"
    for folder in ("upper", "work", "root"):
        (root / folder).mkdir(parents=True)
    run(
        "mount",
        "-t",
        "overlay",
        "-o",
        f"lowerdir={paths.SCRATCH}/image,upperdir={root}/upper,workdir={root}/work",
        "overlay",
        root / "root",
    )
    for folder in ("/dev", "/proc", paths.SCRATCH):
        run("mount", "--rbind", "--mkdir", folder, f"{root}/root{folder}")
    return ["env", "--chdir=/", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "chroot", root / "root"]


def _write_keys(site, gpg):
    armoured = run(*gpg, "--armor", "--export")
    for name in (f"{catalog.TOOLKIT}/gpgkey", f"{catalog.EPEL}/RPM-GPG-KEY-EPEL-9", "os/key.asc"):
        write(site / name, armoured)
    write(site / _STRANGERS_KEY, run(*new_key("another-key"), "--armor", "--export"))
    # Debian's directories have the key only inside the keyring package.
    write(site / catalog.cuda("ubuntu2404") / "cuda-archive-keyring.gpg", exported(gpg))
    for directory in ("rhel9", "sles15"):
        write(site / catalog.cuda(directory) / "D42D0685.pub", armoured)
        write(
            site / catalog.cuda(directory) / f"cuda-{directory}.repo",
            f"[cuda]\ngpgkey=https://{catalog.cuda(directory)}/D42D0685.pub\n",
        )
    keyring = Package("cuda-keyring", "1.1-1", files={"usr/share/keyrings/cuda-archive-keyring.gpg": exported(gpg)})
    for directory in ("debian13", "ubuntu2404"):
        folder = site / catalog.cuda(directory)
        formats.build_deb(keyring, folder).rename(folder / "cuda-keyring_1.1-1_all.deb")


def ensure_built():
    if FOLDER.exists():
        return
    site, gpg, in_image = paths.SCRATCH / "site", new_key("key"), _tools()
    for path, packages in {**catalog.DEB, **kernels.DEB}.items():
        formats.write_apt_repository(packages(), site / path, gpg)
    for path, packages in {**catalog.RPM, **kernels.RPM}.items():
        formats.write_rpm_repository(packages(), site / path, gpg, in_image)
    _write_keys(site, gpg)
    # Sites of other sources stay, as a lab that is up may be serving one.
    shutil.copytree(site, FOLDER.with_suffix(".new")).rename(FOLDER)


def outage_for(address):
    """While this file exists, the server hangs up on that host."""
    return paths.STATE / f"no-site-for-{address}"


class Handler(http.server.SimpleHTTPRequestHandler):
    """It is a proxy too: whatever site is asked for, it answers from its own files."""

    def handle(self):
        if not outage_for(self.client_address[0]).exists():
            super().handle()

    def translate_path(self, path):
        return super().translate_path(urllib.parse.urlsplit(path).path)


def serve(folder=FOLDER, port=PORT):
    server = http.server.ThreadingHTTPServer((CONTROLLER_ADDRESS, port), functools.partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
