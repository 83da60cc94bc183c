#!/bin/bash
# Runs everything that concerns NVIDIA GPUs on this machine's first one: the device's tests, the
# API and kernel tests through Level Zero and OpenCL, the math sweep, piglit, SYCL and the benchmark.
source "$(dirname "$0")/lib.sh"
source scripts/sycl.sh

scripts/dist.sh --with-tests
"$DIST/bin/zeolite" info --json | grep -q '"nvidia:0"' || die "there is no NVIDIA GPU; see \`zeolite doctor\`"
need_apt clang-15 llvm-spirv-15 spirv-tools g++ libze-dev ocl-icd-opencl-dev piglit python3

failed=()
# step TITLE COMMAND...
step() {
    say "$1"
    "${@:2}" || failed+=("$1")
}

# One at a time, as CUDA makes every thread wait while one frees memory or loads code.
api_tests() {
    ZEOLITE_DEVICE=nvidia cargo test --locked --profile "$PROFILE" --workspace --test "$1" -- --test-threads 1 "${@:2}"
}

math_sweep() { MATH_SAMPLES=20000 api_tests level_zero math_accuracy:: --nocapture; }

sycl_tests() {
    local out=$BUILD/sycl/nvidia
    mkdir -p "$out" && need_dpcpp &&
        sycl_compiler -shared -fPIC tests/sycl/library.cpp -o "$out/libnothing.so" &&
        sycl_compiler tests/sycl/{main,runtime,kernels}.cpp "$out/libnothing.so" -o "$out/tests" &&
        on_device nvidia "$out/tests"
}

step "the device" suites/test/nvidia-gpu.sh
step "Level Zero" api_tests level_zero
step "OpenCL" api_tests opencl
step "math accuracy" math_sweep
step "piglit" "$DIST/bin/zeolite" run --device nvidia -- python3 suites/clients/piglit.py '^program@'
step "SYCL" sycl_tests
step "the benchmark" suites/bench/nvidia.sh

[ ${#failed[@]} = 0 ] || die "failed: $(printf '%s; ' "${failed[@]}")"
say "all passed"
