"""Runs a program under `zeolite run --check`, and holds the reports against its marked lines."""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

FAULT_STATUS = 66
MEMORY_FAULTS = ("out of bounds", "use after free", "misaligned")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zeolite", required=True)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("source", type=Path)
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    lines = arguments.source.read_text().splitlines()
    marks = ((re.search(r"// fault: (.*)$", text), n) for n, text in enumerate(lines, 1))
    expected = {(mark[1], line) for mark, line in marks if mark}
    if not arguments.device.startswith("cpu"):
        expected = {(kind, line) for kind, line in expected if kind in MEMORY_FAULTS}
    with TemporaryDirectory() as folder:
        output = Path(folder, "reports.json")
        options = ["--device", arguments.device, "--check", "--check-json", str(output)]
        command = [arguments.zeolite, "run", *options, "--", *arguments.command]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
        reports = json.loads(output.read_text())["reports"]

    found, problems = set(), []
    for report in reports:
        # The other barrier that work-items wait at is not at fault.
        for side in report["sides"][: 1 if report["kind"] == "divergent barrier" else 2]:
            frame = side["frames"][0]
            found.add((report["kind"], frame["line"]))
            if f"{frame['file']}:{frame['line']} " not in result.stderr:
                problems.append(f"standard error lacks line {frame['line']}")
            elif frame["text"] != lines[frame["line"] - 1].strip():
                problems.append(f"line {frame['line']} is quoted as {frame['text']}")
    problems += [f"missed: {kind} at {n}: {lines[n - 1]}" for kind, n in sorted(expected - found)]
    problems += [f"false: {kind} at {n}" for kind, n in sorted(found - expected, key=str)]
    if result.returncode != (FAULT_STATUS if expected else 0):
        problems.append(f"the exit status is {result.returncode}")
    if "the results are right" not in result.stdout:
        problems.append("the program did not end well")
    if problems:
        print(result.stdout, result.stderr, *problems, sep="\n")
    counts = f"{len(expected & found)} of {len(expected)} marked, {len(found - expected)} others"
    print(f"{arguments.source.name} on {arguments.device}: reported lines: {counts}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
