#!/bin/bash
# usage: run-suites.sh test|bench|conformance [NAME...]
#
# A suite is a script tests/suites/KIND/NAME.sh that sources scripts/lib.sh and installs what it needs.
# It passes by exiting with 0, and calls `skip` where it cannot run.
source "$(dirname "$0")/lib.sh"

folder=tests/suites/$1
shift
suites=()
for name; do
    [ -f "$folder/$name.sh" ] || die "there is no $folder/$name.sh"
    suites+=("$folder/$name.sh")
done
[ $# -gt 0 ] || suites=("$folder"/*.sh)

# A cache of their own, so that suites neither fill the user's nor depend on it.
ZEOLITE_CACHE_DIR=$(mktemp -d)
TEST_SKIP_LOG=$(mktemp)
export ZEOLITE_CACHE_DIR TEST_SKIP_LOG
trap 'rm -rf "$ZEOLITE_CACHE_DIR" "$TEST_SKIP_LOG"' EXIT

passed=0 failed=0 skipped=0 summary='' skips=''
for suite in "${suites[@]}"; do
    say "$suite"
    start=$SECONDS status=0
    bash "$suite" || status=$?
    case $status in
    0) verdict=passed passed=$((passed + 1)) ;;
    77) verdict=skipped skipped=$((skipped + 1)) ;;
    *) verdict=FAILED failed=$((failed + 1)) ;;
    esac
    summary+=$(printf '%-40s %-8s %5d s' "$suite" $verdict $((SECONDS - start)))$'\n'
    [ ! -s "$TEST_SKIP_LOG" ] || skips+=$(sort -u "$TEST_SKIP_LOG" | sed "s|^|${suite##*/} |")$'\n'
    : >"$TEST_SKIP_LOG"
done
# A test that one suite skips may run in another, so each line names its suite.
printf '\n%s' "$skips"
printf '\n%ssuites: %d passed, %d failed, %d skipped\n' "$summary" $passed $failed $skipped
[ $failed = 0 ]
