"""Holds the benchmark's results.md, for Zeolite and NVIDIA's OpenCL, against the device's targets."""

import re
import sys
from pathlib import Path


def read_rows(table: str) -> dict[str, tuple[float, float]]:
    """Both runtimes' figures, by the name of the row."""
    rows = re.findall(r"^\| (.+?) +\|[^|]*\| +([\d.]+) \| +([\d.]+) \|", table, re.MULTILINE)
    return {name: (float(ours), float(theirs)) for name, ours, theirs in rows}


def main() -> int:
    table = Path(sys.argv[1]).read_text()
    rows = read_rows(table)
    summary = re.search(r"geometric mean ([\d.]+), worst ([\d.]+)", table)
    if not summary:
        sys.exit(f"{sys.argv[1]} compares no kernels")

    def speed(name: str) -> float:
        ours, theirs = rows[name]
        return theirs / ours

    def rate(name: str) -> float:
        return 1 / speed(name)

    streaming = rows["Streaming kernel"][0] / max(rows["Buffer copy"])
    targets = [
        ("geometric mean of the kernels", float(summary[1]), 1.15),
        ("worst kernel", float(summary[2]), 0.95),
        ("streaming over the best copy rate", streaming, 0.9),
        ("launch and wait", speed("Launch and wait"), 1 / 1.1),
        ("an escape-time loop", speed("mandelbrot"), 1.0),
        ("streaming SVM", rate("Streaming, coarse-grained SVM"), 1.0),
        ("streaming in a context of all devices", rate("Streaming, context of all devices"), 1.0),
        ("launches chained in one queue", speed("Chained launch, one queue"), 1.2),
        ("launches chained across two queues", speed("Chained launch, two queues"), 1.0),
        ("replay of 100 small kernels", speed("Replay of 100 small kernels"), 3.0),
        ("bilinear reads of RGBA8", speed("Bilinear reads of RGBA8"), 0.9),
        ("nearest reads of a float image", speed("Nearest reads of a float image"), 0.9),
        ("cold build to first result", speed("Cold build to first result"), 1.0),
        ("cold build to every result", speed("Cold build to every result"), 1.5),
    ]
    for name, value, least in targets:
        print(f"{name}: {value:.2f}, {'meets' if value >= least else 'MISSES'} {least:.2f}")
    return 0 if all(value >= least for _, value, least in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
