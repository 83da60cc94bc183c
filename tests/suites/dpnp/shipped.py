"""Runs the tests that dpnp ships, and compares with Intel's CPU runtime those that do not pass."""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path

import journal

PACKAGES = Path(sysconfig.get_path("purelib")).resolve()
LIBRARIES = Path(sys.prefix, "lib")
ON_INTEL = ["env", f"OCL_ICD_FILENAMES={LIBRARIES}/libintelocl.so", "OCL_ICD_VENDORS=/dev/null"]
LEAST_PERCENT = 99.5


def run(runner: list[str], stem: Path, arguments: list[str]) -> dict[str, str]:
    """Runs pytest until every test has an outcome, starting it again after each crash."""
    path = stem.with_suffix(".jsonl")
    path.unlink(missing_ok=True)
    command = [*runner, sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "journal"]
    command += ["-p", "no:cacheprovider", f"--rootdir={PACKAGES}", f"--journal={path}", *arguments]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).resolve().parent)}
    outcomes: dict[str, str] = {}
    with stem.with_suffix(".log").open("w") as log:
        while journal.END not in outcomes:
            subprocess.run(
                command, stdout=log, stderr=log, env=environment, cwd=PACKAGES, check=False
            )
            before, outcomes = outcomes, journal.read(path)
            if outcomes == before:
                sys.exit(f"pytest ran no test; see {log.name}")
    del outcomes[journal.END]
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zeolite", required=True, help="the zeolite command")
    parser.add_argument("--out", type=Path, required=True, help="a folder for logs and outcomes")
    parser.add_argument("--sample", type=int, default=0, help="how many tests; all by default")
    parser.add_argument("--device", default="cpu", help="as for `zeolite run`")
    options = parser.parse_args()
    out = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)

    on_zeolite = [options.zeolite, "run", "--device", options.device, "--"]
    ours = run(on_zeolite, out / "zeolite", [f"--sample={options.sample}", "dpnp/tests"])
    counts = Counter(ours.values())
    print(f"on Zeolite: {dict(counts)}")

    # A test that is skipped here and passes there counts as lost, too.
    doubtful = [test for test, outcome in ours.items() if outcome != "passed"]
    (out / "doubtful.json").write_text(json.dumps(doubtful))
    files = sorted({test.split("::")[0] for test in doubtful})
    theirs = run(ON_INTEL, out / "intel", [f"--only={out}/doubtful.json", *files]) if files else {}
    # Only an outcome there can excuse a test.
    lost = [test for test in doubtful if theirs.get(test, "passed") == "passed"]
    for test in lost:
        print(f"{ours[test]}, which Intel's runtime does not excuse: {test}")

    share = 100 * counts["passed"] / max(counts["passed"] + len(lost), 1)
    print(f"{share:.2f}% pass; the logs are in {out}")
    sys.exit(share < LEAST_PERCENT)


if __name__ == "__main__":
    main()
