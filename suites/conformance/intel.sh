#!/bin/bash
# The Intel back end in full. INTEL_DEVICE=intel runs the drivers' part on a real GPU.
source "$(dirname "$0")/../intel/lib.sh"
source scripts/sycl.sh

status=0
check_level_zero cases:: events:: kernels:: memory:: queues:: || status=1
check_piglit || status=1

need_dpcpp
mkdir -p "$BUILD/intel"
sycl_compiler -O2 -shared -fPIC tests/sycl/library.cpp -o "$BUILD/intel/libnothing.so"
sycl_compiler -O2 tests/sycl/{main,runtime,kernels}.cpp "$BUILD/intel/libnothing.so" -o "$BUILD/intel/sycl"
on_device "$DEVICE" "$BUILD/intel/sycl" || status=1

if [ "$DEVICE" = intel-sim ]; then
    cargo=(cargo test --quiet --locked --profile "$PROFILE" --workspace --test)
    ALL_PIGLIT_KERNELS=1 "${cargo[@]}" isa -- --nocapture || status=1
    ORACLE_SEEDS=0..1000 "${cargo[@]}" codegen || status=1
fi
exit $status
