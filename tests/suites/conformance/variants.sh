#!/bin/bash
# Random launches through both APIs, with tuned variants off and eager. ZEOLITE_DEVICE picks the device.
source "$(dirname "$0")/../../../scripts/lib.sh"

ZE_ENABLE_ALT_DRIVERS=$DIST/lib/libze_zeolite.so.1 ZEOLITE_WORKER=$DIST/lib/zeolite/zeolite-worker ZEOLITE_CACHE=0 \
    cargo test --locked --profile "$PROFILE" --workspace --test level_zero --test opencl -- --ignored variants::
