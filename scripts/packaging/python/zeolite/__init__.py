"""Zeolite, a Level Zero and OpenCL driver for CPUs and GPUs.

Start Python with `zeolite run`, or call `activate` before importing dpnp, dpctl or pyopencl.
"""

import ctypes
import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

__all__ = ["activate", "command"]


def command() -> Path:
    """The `zeolite` program that came with this package."""
    for file in importlib.metadata.files("zeolite") or []:
        if file.parts[-2:] == ("bin", "zeolite"):
            # `pip install --target` records the path that it has in a temporary prefix.
            beside = Path(__file__).parent.parent / "bin/zeolite"
            return beside if beside.exists() else Path(str(file.locate())).resolve()
    raise FileNotFoundError("the zeolite program is missing; install the package again")


def activate(device: str | None = None) -> None:
    """Does for this process and its children what `zeolite run [--device DEVICE]` does."""
    too_early = [name for name in ("dpctl", "pyopencl") if name in sys.modules]
    choice = ["--device", device] if device else []
    asked = subprocess.run(
        [command(), "env", "--format", "json", *choice], capture_output=True, text=True, check=False
    )
    if asked.returncode != 0:
        raise RuntimeError(asked.stderr.strip())
    variables: dict[str, str] = json.loads(asked.stdout)
    if too_early and any(os.environ.get(name) != value for name, value in variables.items()):
        raise RuntimeError(f"call zeolite.activate() before importing {too_early[0]}")
    sys.stderr.write(asked.stderr)
    os.environ.update(variables)
    _preload([Path(folder) for folder in variables.get("LD_LIBRARY_PATH", "").split(":") if folder])


def _preload(library_path: list[Path]) -> None:
    """A running process ignores a new LD_LIBRARY_PATH, but finds what is already loaded."""
    for pattern in ("libstdc++.so.6", "libze_loader.so.1", "libhwloc.so.15", "libumf.so.[0-9]"):
        library = next((path for folder in library_path for path in folder.glob(pattern)), None)
        if library is None:
            continue
        try:
            ctypes.CDLL(str(library))
        except OSError as error:
            advice = "call zeolite.activate() before other imports, or use `zeolite run`"
            raise RuntimeError(f"{error}; {advice}") from error
