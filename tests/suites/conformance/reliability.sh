#!/bin/bash
# The long forms of the driver's reliability tests.
source "$(dirname "$0")/../../../scripts/lib.sh"

need_apt clang-15 llvm-spirv-15
ZE_ENABLE_ALT_DRIVERS=$DIST/lib/libze_zeolite.so.1 ZEOLITE_WORKER=$DIST/lib/zeolite/zeolite-worker \
    cargo test --locked --profile "$PROFILE" --workspace --test level_zero --test opencl -- --ignored --skip variants:: --nocapture --test-threads 1
TEST_ROUNDS=200 cargo test --locked --profile "$PROFILE" --workspace --test opencl many_threads
