#!/bin/bash
# Every math function on the default device (or ZEOLITE_DEVICE), against MPFR.
source "$(dirname "$0")/../../../scripts/lib.sh"

need_apt libmpfr6
MATH_SAMPLES=${MATH_SAMPLES:-20000} ZE_ENABLE_ALT_DRIVERS=$DIST/lib/libze_zeolite.so.1 \
    ZEOLITE_WORKER=$DIST/lib/zeolite/zeolite-worker \
    cargo test --locked --profile "$PROFILE" --workspace --test level_zero math_accuracy:: -- --nocapture
