#!/bin/bash
# An NVIDIA GPU, beside NVIDIA's own OpenCL. BENCH holds options, as for the CPU.
source "$(dirname "$0")/../../scripts/lib.sh"

"$DIST/bin/zeolite" info --json | grep -q '"nvidia:0"' || skip "there is no NVIDIA GPU"

read -ra options <<<"${BENCH:-}"
cargo build --locked --profile "$PROFILE" -p zeolite-bench
ZEOLITE_DEVICE=nvidia "$BUILD/zeolite-bench" --size gpu --output "$BUILD/bench/nvidia" \
    --runtime "Zeolite=$DIST/lib/libcl_on_ze.so.1" --runtime NVIDIA=libnvidia-opencl.so.1 "${options[@]}"
