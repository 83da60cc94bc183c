"""Prints what our compiler and Intel's make of each benchmark kernel, and how long they take.

It runs under `zeolite run --device intel-sim`.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

KERNELS = Path(__file__).parents[2] / "bench" / "kernels"
REPEATS = 3
# What Intel's compiler calls the simulated GPU of each target.
OCLOC_DEVICES = {"gen9": "cfl", "xe-lp": "adl-s", "xe-hpg": "acm-g10", "xe2": "bmg"}


def run(command: list[str | Path], folder: Path, **variables: str) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    result = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        raise SystemExit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - start


def count_instructions(arguments: argparse.Namespace, name: str, folder: Path) -> tuple[int, int]:
    """Ours and Intel's. The benchmark's runner also checks that the results agree."""
    report = folder / f"{name}.json"
    runtimes = [
        f"--runtime=Zeolite={arguments.dist}/lib/libcl_on_ze.so.1",
        f"--runtime=Intel={arguments.intel}",
    ]
    run(
        [arguments.runner, *runtimes, "--size=simulator", f"--kernels={name}"],
        folder,
        ZEOLITE_SIM_REPORT=str(report),
    )
    # Only Intel's driver launches kernels of its own, and not last.
    launches = [json.loads(line)["instructions"] for line in report.read_text().splitlines()]
    return launches[0], launches[-1]


def time_compilers(
    arguments: argparse.Namespace, source: Path, folder: Path
) -> tuple[float, float]:
    """Ours and Intel's, as whole commands, on the SPIR-V that Intel's front end gives."""
    device = OCLOC_DEVICES[arguments.target]
    ocloc: list[str | Path] = ["ocloc", "compile", "-q", "-device", device, "-output_no_suffix"]
    run([*ocloc, "-file", source, "-output", "input"], folder)
    zeolite: list[str | Path] = [
        arguments.dist / "bin/zeolite",
        "compile",
        "input.spv",
        f"--target={arguments.target}",
        "-o",
        "ours",
    ]
    intels = [*ocloc, "-spirv_input", "-file", "input.spv", "-output", "intels"]
    times = [(run(zeolite, folder, ZEOLITE_CACHE="0"), run(intels, folder)) for _ in range(REPEATS)]
    return min(own for own, _ in times), min(theirs for _, theirs in times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path)
    parser.add_argument("runner", type=Path, help="zeolite-bench")
    parser.add_argument("intel", help="Intel's OpenCL library")
    parser.add_argument("target", choices=OCLOC_DEVICES)
    arguments = parser.parse_args()

    print("| Kernel | Instructions | Intel's | Ratio | Compile, ms | Intel's | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    counts, times = [], []
    with tempfile.TemporaryDirectory() as folder:
        for source in sorted(KERNELS.glob("*.cl")):
            if arguments.target in ("xe-lp", "xe-hpg") and "cl_khr_fp64" in source.read_text():
                print(f"| {source.stem} | skipped: Intel's driver has no doubles | | | | | |")
                continue
            count, intels_count = count_instructions(arguments, source.stem, Path(folder))
            seconds, intels_seconds = time_compilers(arguments, source, Path(folder))
            counts.append(count / intels_count)
            times.append(seconds / intels_seconds)
            print(
                f"| {source.stem} | {count} | {intels_count} | {counts[-1]:.2f} "
                f"| {seconds * 1e3:.0f} | {intels_seconds * 1e3:.0f} | {times[-1]:.2f} |",
                flush=True,
            )
    print(
        f"| Geometric mean | | | {geometric_mean(counts):.2f} | | | {geometric_mean(times):.2f} |"
    )


if __name__ == "__main__":
    main()
