"""Runs the products of tests/bench/matrix, and holds joint_matrix against wmma.

usage: matrices.py SYCL_COMMAND [CUDA_COMMAND]
"""

import re
import shlex
import subprocess
import sys

LEAST_RATE, LEAST_RATIO = 200, 0.9


def rates(command: str) -> dict[str, float]:
    """TFLOP/s by the name of the tiling. The programs check their own results."""
    result = subprocess.run(shlex.split(command), stdout=subprocess.PIPE, text=True, check=True)
    rows = re.findall(r"^(.+): (\S+) TFLOP/s$", result.stdout, re.MULTILINE)
    return {name: float(rate) for name, rate in rows}


def main() -> int:
    ours = rates(sys.argv[1])
    theirs = rates(sys.argv[2]) if len(sys.argv) > 2 else {}
    print("| Product of 8192 squared | joint_matrix, TFLOP/s | wmma, TFLOP/s | Ratio |")
    print("|---|--:|--:|--:|")
    for name, rate in ours.items():
        peer = f"{theirs[name]:.0f} | {rate / theirs[name]:.2f}" if theirs else "not run |"
        print(f"| {name} | {rate:.0f} | {peer} |")
    targets = [("best rate", max(ours.values()), float(LEAST_RATE))]
    if theirs:
        targets.append(
            ("worst ratio", min(ours[name] / theirs[name] for name in ours), LEAST_RATIO)
        )
    print()
    for name, value, least in targets:
        print(f"{name}: {value:.2f}, {'meets' if value >= least else 'MISSES'} {least:.2f}")
    return 0 if all(value >= least for _, value, least in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
