"""Checks that two drivers program the same state for the same launches, by ZEOLITE_SIM_REPORT."""

import json
import sys
from pathlib import Path
from typing import Any

# These follow from each compiler's code.
OWN = {"instructions", "cross_thread_bytes", "per_thread_bytes"}
# These only tune a launch, and Intel's own releases differ on them.
TUNING = {"dispatch_size", "preferred_local_size"}
# Where the second of the surface's modes has its caching.
SURFACE_CACHING = 0x7F << 24

Launch = dict[str, Any]


def read(path: str) -> list[Launch]:
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def drop_caching(launch: Launch) -> None:
    del launch["stateless_mocs"], launch["instruction_mocs"]
    if launch["surface_modes"]:
        launch["surface_modes"][1] &= ~SURFACE_CACHING


def main() -> int:
    ours, intels = read(sys.argv[1]), read(sys.argv[2])
    # Intel's driver looks for the last-level cache in CPUID's leaf 4, which AMD leaves empty.
    is_integrated = not any(TUNING & launch.keys() for launch in ours)
    if is_integrated and "GenuineIntel" not in Path("/proc/cpuinfo").read_text():
        print("skipped: caching, as Intel's driver finds no last-level cache on this processor")
        for launch in ours + intels:
            drop_caching(launch)
    for own, theirs in zip(ours, intels, strict=True):
        # On Xe2 Intel's compiler uses no surfaces.
        if not is_integrated and theirs["surface_modes"] is None:
            del own["surface_modes"]
    differences = [
        f"launch {number}: {key} is {value}, and with Intel's driver {theirs[key]}"
        for number, (own, theirs) in enumerate(zip(ours, intels, strict=True))
        for key, value in own.items()
        if key not in OWN | TUNING and value != theirs[key]
    ]
    print(*differences, f"{len(ours)} launches, {len(differences)} differences", sep="\n")
    return 1 if differences or not ours else 0


if __name__ == "__main__":
    sys.exit(main())
