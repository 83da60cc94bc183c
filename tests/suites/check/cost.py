"""The processor time of the benchmark's kernels with and without checks, and under Oclgrind."""

import argparse
import json
import os
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

Figure = dict[str, Any]

KERNELS = sorted(path.stem for path in Path("tests/bench/kernels").glob("*.cl"))
# Oclgrind takes seconds even for this.
LEAST_SIZE = "Simulator"
# For these it takes up to minutes, so --quick leaves them out of its table.
LONG_KERNELS = {"bitonic", "monte_carlo", "sha1"}


def measure(bench: str, library: str, kernels: list[str], size: str, **more: str) -> list[Figure]:
    """Milliseconds per launch. A report would be a false one, and ends the run."""
    with TemporaryDirectory() as folder:
        Path(folder, "only.icd").write_text(library + "\n")
        log = Path(folder, "log")
        settings = {"ZEOLITE_DEVICE": "cpu", "ZEOLITE_SPECIALIZE": "eager"}
        settings |= {"OCL_ICD_VENDORS": folder, "ZEOLITE_CHECK_LOG": str(log)}
        environment = {**os.environ, "OPENCL_DYLIB_PATH": "libOpenCL.so.1", **settings, **more}
        command = [bench, "--task", json.dumps({"Kernels": [kernels, size, "Process"]})]
        output = subprocess.check_output(command, env=environment, text=True)
        if log.exists():
            raise SystemExit("the benchmark's kernels were reported")
    lines = (line.removeprefix("record ") for line in output.splitlines() if "Figure" in line)
    return [json.loads(line)["Figure"] for line in lines]


def times_of(*runs: list[Figure]) -> list[list[float]]:
    """The runs must have computed the same."""
    for first, *others in zip(*runs, strict=True):
        if any(other["digest"] != first["digest"] for other in others):
            raise SystemExit(f"the checks change the output of {first['name']}")
    return [[figure["value"] for figure in run] for run in runs]


def show(heads: list[str], kernels: list[str], base: list[float], *others: list[float]) -> None:
    """A table of one column's times, and of the others as multiples of it."""
    ratios = [[time / own for time, own in zip(times, base, strict=True)] for times in others]
    print("\n| Kernel |", " | ".join(heads), "|\n|---|" + "---:|" * len(heads))
    for name, time, *row in zip(kernels, base, *ratios, strict=True):
        print(f"| {name} | {time:.3g} |", " | ".join(f"{ratio:.1f}" for ratio in row), "|")
    means = (f"{statistics.geometric_mean(column):.1f}" for column in ratios)
    print("| Geometric mean | |", " | ".join(means), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", help="the zeolite-bench program")
    parser.add_argument("zeolite", help="Zeolite's OpenCL library")
    parser.add_argument("--oclgrind", metavar="LIBRARY")
    parser.add_argument("--kernels", type=lambda text: text.split(","), default=KERNELS)
    parser.add_argument("--quick", action="store_true")
    given, _ = parser.parse_known_args()

    def zeolite(kernels: list[str], size: str, checks: str) -> list[Figure]:
        return measure(given.bench, given.zeolite, kernels, size, ZEOLITE_CHECK=checks)

    def oclgrind(kernel: str) -> float:
        options = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_NUM_THREADS": "1"}
        [figure] = measure(given.bench, given.oclgrind, [kernel], LEAST_SIZE, **options)
        return float(figure["value"])

    size = "Small" if given.quick else "Cpu"
    times = times_of(*(zeolite(given.kernels, size, checks) for checks in ("", "bounds", "all")))
    show(["Plain, ms", "Bounds, times", "All checks, times"], given.kernels, *times)
    if given.oclgrind:
        kernels = [name for name in given.kernels if not (given.quick and name in LONG_KERNELS)]
        [ours] = times_of(zeolite(kernels, LEAST_SIZE, "all"))
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            theirs = list(pool.map(oclgrind, kernels))
        show(["All checks, ms", "Oclgrind, times"], kernels, ours, theirs)


if __name__ == "__main__":
    with TemporaryDirectory() as outputs:
        os.environ["BENCH_OUTPUTS"] = outputs
        main()
