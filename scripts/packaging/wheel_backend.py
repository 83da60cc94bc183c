"""Builds the wheel: as pip's build back end, or as a program, from TREE into FOLDER at a LEVEL.

The wheel holds the same tree as the tarball, as data, which pip lays out in the environment's own
bin, lib and share folders.
"""

import base64
import hashlib
import os
import re
import stat
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TAG = "py3-none-manylinux_2_36_x86_64"
SUMMARY = "A Level Zero and OpenCL driver for CPUs and GPUs"


class UnsupportedOperation(Exception):
    """Tells a build front end to go straight to the wheel."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Zeolite's source distribution is its git repository")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    # These isolate pip's build, and would break the environments that our scripts make.
    isolation = ("PYTHONPATH", "PYTHONNOUSERSITE", "PIP_BUILD_TRACKER")
    environment = {name: value for name, value in os.environ.items() if name not in isolation}
    subprocess.run([ROOT / "scripts/dist.sh"], env=environment, check=True)
    with tempfile.TemporaryDirectory() as tree:
        subprocess.run([ROOT / "scripts/packaging/bundle.sh", tree], env=environment, check=True)
        return write_wheel(Path(tree), Path(wheel_directory), level=1)


def version() -> str:
    found = re.search(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)
    assert found, "Cargo.toml states the version"
    return found[1]


def members(tree: Path, stem: str) -> Iterator[tuple[str, bytes, int]]:
    """The name, contents and mode of each file but the record."""
    for folder, prefix in [(ROOT / "scripts/packaging/python", ""), (tree, f"{stem}.data/data/")]:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                name = f"{prefix}{path.relative_to(folder)}".replace("/data/bin/", "/scripts/")
                yield name, path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644
    metadata = (
        f"Metadata-Version: 2.1\nName: zeolite\nVersion: {version()}\nSummary: {SUMMARY}\n"
        "License: MIT; the bundled libraries' licences are in share/doc/zeolite/third-party\n"
        "Requires-Python: >=3.10\n"
    )
    wheel = f"Wheel-Version: 1.0\nGenerator: zeolite\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    yield f"{stem}.dist-info/LICENSE", (ROOT / "LICENSE").read_bytes(), 0o644
    yield f"{stem}.dist-info/METADATA", metadata.encode(), 0o644
    yield f"{stem}.dist-info/WHEEL", wheel.encode(), 0o644


def write_wheel(tree: Path, folder: Path, level: int) -> str:
    stem = f"zeolite-{version()}"
    file_name, record_name = f"{stem}-{TAG}.whl", f"{stem}.dist-info/RECORD"
    record = ""
    with zipfile.ZipFile(folder / file_name, "w") as archive:

        def add(name: str, contents: bytes, mode: int) -> None:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, contents, zipfile.ZIP_DEFLATED, level)

        for name, contents, mode in members(tree, stem):
            add(name, contents, mode)
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
            record += f"{name},sha256={digest.decode()},{len(contents)}\n"
        add(record_name, f"{record}{record_name},,\n".encode(), 0o644)
    return file_name


if __name__ == "__main__":
    print("==> wrote", write_wheel(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
