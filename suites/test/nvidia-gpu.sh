#!/bin/bash
# The device's own tests on a real GPU. scripts/check-nvidia.sh runs these and much more.
source "$(dirname "$0")/../../scripts/lib.sh"

"$DIST/bin/zeolite" info --json | grep -q '"nvidia:0"' || skip "there is no NVIDIA GPU"

gpu_tests() { cargo test --locked --profile "$PROFILE" --workspace --test nvidia -- --ignored "$@"; }
# Loading and freeing wait for the whole GPU, and a fault ends its process's use of it.
gpu_tests --test-threads 1 --skip ptxas --skip faulting
gpu_tests faulting
