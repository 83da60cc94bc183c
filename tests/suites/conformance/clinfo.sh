#!/bin/bash
# clinfo shows no error, and clpeak runs to its end.
source "$(dirname "$0")/../clients/lib.sh"

check_clinfo
need_apt clpeak
report=$(on cpu clpeak --platform 0 --device 0 2>&1) || die "clpeak failed: $report"
echo "$report"
grep -q 'Kernel launch latency' <<<"$report" || die "clpeak did not finish"
! grep -iE 'skipped|error|\(-[0-9]+\)' <<<"$report" || die "clpeak left a test out"
