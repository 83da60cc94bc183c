#!/bin/bash
# An NVIDIA GPU, beside NVIDIA's own OpenCL. BENCH holds options, as for the CPU. Without any, matrix
# products follow, beside CUDA's wmma.
source "$(dirname "$0")/../nvidia/lib.sh"
source scripts/sycl.sh

has_gpu || skip "there is no NVIDIA GPU"
read -ra options <<<"${BENCH:-}"
cargo build --locked --profile "$PROFILE" -p zeolite-bench
benchmark "${options[@]}"
if [ ${#options[@]} = 0 ]; then
    build_matrix_products
    matrix_products
fi
