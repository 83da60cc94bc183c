# shellcheck shell=bash
# Sourced by the suites of `zeolite run --check`, in place of scripts/lib.sh.
source "$(dirname "${BASH_SOURCE[0]}")/../clients/lib.sh"

need_python_clients pyopencl==2026.1.5
PYTHON=$TOOLS/opencl-clients/bin/python
WORK=$XDG_CACHE_HOME

# expect DEVICE SOURCE COMMAND...: the command's reports are those that the source marks.
expect() { python3 tests/suites/check/expect.py --zeolite "$DIST/bin/zeolite" --device "$1" "$2" -- "${@:3}"; }

# expect_opencl DEVICE SOURCE
expect_opencl() { expect "$1" "$2" "$PYTHON" tests/suites/check/launch.py "$2"; }

# expect_random FIRST COUNT
expect_random() {
    python3 tests/suites/check/generate.py "$1" "$2" >"$WORK/random.cl"
    expect_opencl cpu "$WORK/random.cl"
}
