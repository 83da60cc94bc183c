#!/bin/bash
# Random OpenCL C on the default device (or ZEOLITE_DEVICE), against the same source on the host.
source "$(dirname "$0")/../../../scripts/lib.sh"

ORACLE_SEEDS=${ORACLE_SEEDS:-0..5000} ZEOLITE_CACHE=0 \
    cargo test --locked --profile "$PROFILE" --workspace --test opencl random:: -- --nocapture
