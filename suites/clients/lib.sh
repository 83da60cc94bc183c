# shellcheck shell=bash
# Sourced by the suites of OpenCL clients, in place of scripts/lib.sh.
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

need_apt ocl-icd-libopencl1 python3

# Clients' own caches would hide the compiler, and outlive the run.
XDG_CACHE_HOME=$(mktemp -d)
export XDG_CACHE_HOME XDG_DATA_HOME=$XDG_CACHE_HOME
trap 'rm -rf "$XDG_CACHE_HOME"' EXIT

# on DEVICE COMMAND...: runs the command with that device first, and no other platform.
on() { "$DIST/bin/zeolite" run --device "$1" -- "${@:2}"; }

need_python_clients() {
    need_pip opencl-clients pytest==9.2.0 numpy==2.4.6 mako "$@"
    # shellcheck disable=SC2034
    PYTEST=("$TOOLS/opencl-clients/bin/python" -B -m pytest --quiet -p no:cacheprovider)
}

check_clinfo() {
    need_apt clinfo
    local report
    report=$(on cpu clinfo 2>&1) || die "clinfo failed"
    grep -q 'Platform Name  *Zeolite' <<<"$report" || die "clinfo does not list the platform"
    ! grep -E '<.*error|size mismatch|BUILD_LOG' <<<"$report" || die "clinfo shows errors"
}

# check_clblast ROUTINE...: each must pass some cases and fail none.
check_clblast() {
    need_apt clblast-tests
    local routine report passed failed status=0
    for routine; do
        report=$(on cpu "clblast_test_$routine" -q 2>&1) || status=1
        passed=$(count_cases passed <<<"$report") failed=$(count_cases failed <<<"$report")
        echo "$routine: $passed passed, $failed failed, $(count_cases skipped <<<"$report") skipped"
        [ "$passed" -gt 0 ] && [ "$failed" = 0 ] || status=1
    done
    return $status
}

count_cases() { sed 's/\x1b\[[0-9;]*m//g' | awk -v verdict="$1" '$2 == "test(s)" && $3 == verdict { n += $1 } END { print n + 0 }'; }
