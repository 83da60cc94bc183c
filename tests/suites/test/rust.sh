#!/bin/bash
# The tests of every crate.
source "$(dirname "$0")/../../../scripts/lib.sh"

need_apt g++ libze-dev python3 gdb clang-15 llvm-spirv-15 spirv-tools llvm-22 ocl-icd-opencl-dev pocl-opencl-icd
need_apt intel-opencl-icd libigc-tools piglit libdrm-dev
need_conda kernel-headers kernel-headers_linux-64=6.12 || say "the xe header could not be fetched"
need_new_loader

cargo test --locked --profile "$PROFILE" --workspace --no-fail-fast
