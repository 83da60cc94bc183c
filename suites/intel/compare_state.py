"""Checks that two drivers program the same state for the same launches, by ZEOLITE_SIM_REPORT."""

import json
import sys
from pathlib import Path

# These follow from each compiler's code.
OWN = {"instructions", "cross_thread_bytes", "per_thread_bytes"}


def read(path: str) -> list[dict[str, object]]:
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def main() -> int:
    ours, intels = read(sys.argv[1]), read(sys.argv[2])
    differences = [
        f"launch {number}: {key} is {value}, and with Intel's driver {theirs[key]}"
        for number, (own, theirs) in enumerate(zip(ours, intels, strict=True))
        for key, value in own.items()
        if key not in OWN and value != theirs[key]
    ]
    print(*differences, f"{len(ours)} launches, {len(differences)} differences", sep="\n")
    return 1 if differences or not ours else 0


if __name__ == "__main__":
    sys.exit(main())
