#!/bin/bash
# Our compiler beside Intel's: instructions executed on the simulator, and compile time.
source "$(dirname "$0")/../intel/lib.sh"

is_simulated || skip "only the simulator counts instructions"
cargo build --locked --profile "$PROFILE" -p zeolite-bench
for DEVICE in "${DEVICES[@]}"; do
    say "$DEVICE"
    has_intels_driver || continue
    on_our_driver python3 tests/suites/intel/compare_compilers.py "$DIST" "$BUILD/zeolite-bench" "$(cat "$INTEL_ICD")" "$(target)"
done
