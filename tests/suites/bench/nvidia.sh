#!/bin/bash
# An NVIDIA GPU, beside NVIDIA's own OpenCL. BENCH holds options, as for the CPU.
source "$(dirname "$0")/../nvidia/lib.sh"

has_gpu || skip "there is no NVIDIA GPU"
read -ra options <<<"${BENCH:-}"
cargo build --locked --profile "$PROFILE" -p zeolite-bench
benchmark "${options[@]}"
