#!/bin/bash
# hashcat's benchmark, which starts with a self-test, for MD5, SHA-256 and bcrypt.
source "$(dirname "$0")/../clients/lib.sh"

need_apt hashcat
for mode in 0 1400 3200; do
    report=$(ZEOLITE_LOG=warn on cpu hashcat --benchmark --hash-type $mode --backend-devices 1 --opencl-device-types 1 \
        --force --potfile-disable 2>&1) || die "mode $mode failed: $report"
    ! grep -i 'self-test' <<<"$report" || die "mode $mode failed its self-test"
    ! grep -F '] WARN ' <<<"$report" || die "mode $mode caused warnings"
    grep -E '^(\* Hash-Mode|Speed)' <<<"$report"
    grep -qE '^Speed.#1\.*: +[1-9]' <<<"$report" || die "mode $mode has no speed"
done
