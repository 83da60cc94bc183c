#!/bin/bash
# The tests of every crate.
source "$(dirname "$0")/../../scripts/lib.sh"

need_apt g++ libze-dev python3 gdb clang-15 llvm-spirv-15 spirv-tools llvm-22 ocl-icd-opencl-dev pocl-opencl-icd
need_new_loader

cargo test --locked --profile "$PROFILE" --workspace --no-fail-fast
