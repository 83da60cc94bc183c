#!/bin/bash
# What `zeolite run --check` costs, beside Debian's Oclgrind. BENCH may hold --quick and --kernels.
source "$(dirname "$0")/../../../scripts/lib.sh"

read -ra options <<<"${BENCH:-}"
if need_apt oclgrind; then
    options+=(--oclgrind /usr/lib/oclgrind/liboclgrind-rt-icd.so)
else
    say "Oclgrind could not be installed, and is left out"
fi
cargo build --locked --profile "$PROFILE" -p zeolite-bench
python3 tests/suites/check/cost.py "$BUILD/zeolite-bench" "$DIST/lib/libcl_on_ze.so.1" "${options[@]}"
