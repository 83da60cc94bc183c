"""Makes an environment of conda-forge packages, with no conda: PREFIX SPEC..."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(prefix: Path, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(
        records,
        target_prefix=prefix,
        cache_dir=prefix.parent / "conda-packages",
        execute_link_scripts=True,
        show_progress=False,
    )


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]), sys.argv[2:]))
    # The installer's threads can outlive the interpreter's shutdown, and crash in it.
    os._exit(0)
