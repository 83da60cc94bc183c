# shellcheck shell=bash
# Sourced by the suites of OpenCL clients, in place of scripts/lib.sh.
source "$(dirname "${BASH_SOURCE[0]}")/../../../scripts/lib.sh"

need_apt ocl-icd-libopencl1 python3

# Clients' own caches would hide the compiler, and outlive the run.
XDG_CACHE_HOME=$(mktemp -d)
export XDG_CACHE_HOME XDG_DATA_HOME=$XDG_CACHE_HOME
trap 'rm -rf "$XDG_CACHE_HOME"' EXIT

# on DEVICE COMMAND...: runs the command with that device alone, and no other platform.
on() { "$DIST/bin/zeolite" run --device "$1" -- "${@:2}"; }

need_python_clients() {
    need_pip opencl-clients pytest==9.2.0 numpy==2.4.6 mako "$@"
    # shellcheck disable=SC2034
    PYTEST=("$TOOLS/opencl-clients/bin/python" -B -m pytest --quiet -p no:cacheprovider)
}

check_clinfo() {
    need_apt clinfo
    local report
    report=$(ZEOLITE_LOG=warn on cpu clinfo 2>&1) || die "clinfo failed"
    grep -q 'Platform Name  *Zeolite' <<<"$report" || die "clinfo does not list the platform"
    ! grep -E '<.*error|size mismatch|BUILD_LOG' <<<"$report" || die "clinfo shows errors"
    ! grep -F '] WARN ' <<<"$report" || die "clinfo's probes are logged as warnings"
}

# The half-precision tests of CLBlast 1.5.3 that no device can pass; docs/conformance.md says why.
CLBLAST_FAULTS='iHAMAX HAXPYBATCHED HGEMMBATCHED'

# check_clblast ROUTINE...: each must pass some cases and fail none.
check_clblast() {
    need_apt clblast-tests
    local routine status=0
    for routine; do
        # A failed case also makes the program fail, so a crash is told by its missing results.
        { on cpu "clblast_test_$routine" -q 2>&1 || [ $? = 1 ]; } | sed 's/\x1b\[[0-9;]*m//g' |
            awk -v routine="$routine" -v faults=" $CLBLAST_FAULTS " '
            /^\* Starting tests for the/ { name = substr($6, 2, length($6) - 2); unfinished++ }
            /^\* (Completed all|All tests skipped)/ { unfinished-- }
            $2 == "test(s)" { n[$3 == "failed" && index(faults, " " name " ") ? "excused" : $3] += $1 }
            END {
                printf "%s: %d passed, %d failed, %d skipped, %d failed by a fault of the test\n",
                    routine, n["passed"], n["failed"], n["skipped"], n["excused"]
                exit !n["passed"] || n["failed"] || unfinished
            }' || status=1
    done
    return $status
}
