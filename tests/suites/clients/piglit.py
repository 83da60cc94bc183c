"""Runs piglit's cl profile. A test must pass unless piglit-exceptions.txt says why it cannot."""

import argparse
import ast
import gzip
import json
import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

ROOT = Path("/usr/lib/x86_64-linux-gnu/piglit")
EXCEPTIONS = Path(__file__).with_name("piglit-exceptions.txt")
TIMEOUT_SECONDS = 900


def read_profile() -> dict[str, list[str]]:
    """Each test's command, by name."""
    commands = {}
    for test in ElementTree.fromstring(gzip.decompress((ROOT / "tests/cl.xml.gz").read_bytes())):
        options = {option.attrib["name"]: option.attrib["value"] for option in test}
        if "filename" in options:
            command = ["cl-program-tester", str(ROOT / ast.literal_eval(options["filename"]))]
        else:
            command = ast.literal_eval(options["command"])
        commands[test.attrib["name"]] = [str(ROOT / "bin" / command[0]), *command[1:]]
    return commands


def read_exceptions(path: Path) -> dict[str, str]:
    """The verdict that each listed test gets."""
    lines = path.read_text().splitlines()
    pairs = (line.split(" ", 1) for line in lines if line and not line.startswith("#"))
    return {name: verdict for verdict, name in pairs}


def run(command: list[str], folder: str) -> tuple[str, str]:
    """The verdict and the output. Piglit exits with 0 for a skip too, so only the verdict counts."""
    environment = {**os.environ, "PIGLIT_SOURCE_DIR": str(ROOT)}
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            check=False,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return "timeout", ""
    output = result.stdout.decode(errors="replace")
    verdicts = re.findall(r'^PIGLIT: (\{"result".*)', output, re.MULTILINE)
    died = not verdicts or result.returncode < 0
    return "crash" if died else json.loads(verdicts[-1])["result"], output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only tests whose names match")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth test")
    parser.add_argument("--exceptions", type=Path, default=EXCEPTIONS, metavar="FILE")
    arguments = parser.parse_args()

    commands, exceptions = read_profile(), read_exceptions(arguments.exceptions)
    names = sorted(name for name in commands if re.search(arguments.pattern, name))
    names = names[:: arguments.every]
    verdicts: Counter[str] = Counter()
    surprises = 0
    with TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        # Debian's package lacks the header that one test looks for in the working directory.
        Path(folder, "include_test.h").write_text("#define BUILD_OPT 1\n")
        results = pool.map(lambda name: run(commands[name], folder), names)
        for name, (verdict, output) in zip(names, results, strict=True):
            verdicts[verdict] += 1
            if verdict not in ("pass", exceptions.get(name)):
                surprises += 1
                print(f"{verdict} {name}", flush=True)
                print(*(f"    {line}" for line in output.splitlines()[-15:]), sep="\n")
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"piglit: {counts}; {surprises} unexpected")
    return 1 if surprises or not names else 0


if __name__ == "__main__":
    sys.exit(main())
