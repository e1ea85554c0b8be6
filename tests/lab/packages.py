"""Stand-in Debian packages for the driver and the toolkit, and a signed repository for the toolkit's."""

import email.utils
import functools
import hashlib
import http.server
import threading

from lab import paths
from lab.scenario import CONTROLLER_ADDRESS
from lab.shell import run, write

PORT = 8080
REPOSITORY_URL = f"http://{CONTROLLER_ADDRESS}:{PORT}/libnvidia-container"
TOOLKIT_VERSIONS = ("1.19.1-1", "1.20.0-1", "1.20.1-1")

# Package: (what it depends on, its programs). NVIDIA's tie each other's versions in the same way.
TOOLKIT = {
    "libnvidia-container1": ("", []),
    "libnvidia-container-tools": ("libnvidia-container1 (= {0})", []),
    "nvidia-container-toolkit-base": ("", ["nvidia-container-runtime", "nvidia-ctk"]),
    "nvidia-container-toolkit": ("nvidia-container-toolkit-base (= {0}), libnvidia-container-tools (= {0})", []),
}


@functools.cache
def _architecture():
    return run("dpkg", "--print-architecture").strip()


def _build(folder, name, version, depends, files):
    tree = paths.SCRATCH / "packaging" / f"{name}_{version}"
    control = f"Package: {name}\nVersion: {version}\nArchitecture: {_architecture()}\nMaintainer: lab\n"
    control += (f"Depends: {depends}\n" if depends else "") + "Description: stand-in\n"
    write(tree / "DEBIAN/control", control)
    for path, content in files.items():
        write(tree / path, content, 0o755)
    folder.mkdir(parents=True, exist_ok=True)
    package = folder / f"{name}_{version}.deb"
    run("dpkg-deb", "-Znone", "--build", tree, package)
    return package, control


@functools.cache
def driver_package(version):
    files = {
        "usr/bin/nvidia-smi": (paths.STANDINS / "driver/nvidia-smi").read_text().replace("@VERSION@", version),
        f"usr/lib/x86_64-linux-gnu/libnvidia-ml.so.{version}": "",
    }
    name = f"nvidia-utils-{version.partition('.')[0]}"
    link = paths.SCRATCH / "packaging" / f"{name}_{version}" / "usr/lib/x86_64-linux-gnu/libnvidia-ml.so.1"
    link.parent.mkdir(parents=True)
    link.symlink_to(f"libnvidia-ml.so.{version}")
    return _build(paths.SCRATCH / "drivers", name, version, "", files)[0]


def serve_repository():
    """Serve the toolkit with the layout of NVIDIA's repository: a flat one for each architecture."""
    site = paths.SCRATCH / "www"
    folder = site / "libnvidia-container/stable/deb" / _architecture()
    index = ""
    for version in TOOLKIT_VERSIONS:
        for name, (depends, programs) in TOOLKIT.items():
            files = {f"usr/bin/{program}": (paths.STANDINS / "toolkit" / program).read_text() for program in programs}
            package, control = _build(folder, name, version, depends.format(version), files)
            content = package.read_bytes()
            index += f"{control}Filename: ./{package.name}\nSize: {len(content)}\n"
            index += f"SHA256: {hashlib.sha256(content).hexdigest()}\n\n"
    write(folder / "Packages", index)
    release = f"Date: {email.utils.formatdate(usegmt=True)}\nSHA256:\n"
    release += f" {hashlib.sha256(index.encode()).hexdigest()} {len(index)} Packages\n"

    for key in ("gpgkey", "another-gpgkey"):
        (paths.SCRATCH / key).mkdir(mode=0o700)
        gpg = ["gpg", "--homedir", paths.SCRATCH / key, "--batch", "--passphrase", ""]
        run(*gpg, "--quick-generate-key", f"lab {key}", "ed25519", "sign")
        write(site / "libnvidia-container" / key, run(*gpg, "--armor", "--export"))
        if key == "gpgkey":
            write(folder / "InRelease", run(*gpg, "--clearsign", input=release))

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    server = http.server.ThreadingHTTPServer((CONTROLLER_ADDRESS, PORT), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
