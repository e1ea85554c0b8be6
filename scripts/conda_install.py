"""Install programs from conda-forge without conda. Usage: conda_install.py PREFIX SPEC..."""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix: Path, specs: list[str]) -> None:
    cache = prefix.parent / "conda-cache"
    gateway = Gateway(cache_dir=cache / "index")
    records = await solve(["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
