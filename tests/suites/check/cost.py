"""The processor time of the benchmark's kernels with and without checks, and under Oclgrind."""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

KERNELS = sorted(path.stem for path in Path("tests/bench/kernels").glob("*.cl"))


def measure(bench: str, library: str, kernels: list[str], size: str, **more: str) -> list[float]:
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
    return [json.loads(line)["Figure"]["value"] for line in lines]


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

    def zeolite(size: str, checks: str) -> list[float]:
        return measure(given.bench, given.zeolite, given.kernels, size, ZEOLITE_CHECK=checks)

    size = "Small" if given.quick else "Cpu"
    times = [zeolite(size, checks) for checks in ("", "bounds", "all")]
    show(["Plain, ms", "Bounds, times", "All checks, times"], given.kernels, *times)
    if given.oclgrind:
        # The least sizes, since it takes seconds even for those.
        options = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_NUM_THREADS": "1"}
        theirs = measure(given.bench, given.oclgrind, given.kernels, "Simulator", **options)
        heads = ["All checks, ms", "Oclgrind, times"]
        show(heads, given.kernels, zeolite("Simulator", "all"), theirs)


if __name__ == "__main__":
    main()
